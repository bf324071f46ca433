"""The pyfunc. MLflow stores this file with each model, so it uses only the public API."""

from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import relook


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self._model = relook.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: list[str], params: dict[str, Any] | None = None
    ) -> list[Any]:
        try:
            return [document.to_dict() for document in self._model.predict(model_input)]
        except relook.RelookError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error


set_model(ServedModel())
