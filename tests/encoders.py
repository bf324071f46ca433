"""Small random encoders of the families that Relook is tested with."""

import torch
import transformers

OTHER_FAMILIES = ["roberta", "distilbert", "modernbert", "electra", "albert"]


def encoder_of(family, tiny_encoder, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder)
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=64,
        pad_token_id=0,
        local_attention=8,
    )
    torch.manual_seed(0)
    encoder = transformers.AutoModel.from_config(config)
    for layer in (one for one in encoder.modules() if isinstance(one, torch.nn.Linear)):
        torch.nn.init.normal_(layer.weight, std=layer.in_features**-0.5)  # So that each matters.
    encoder.save_pretrained(folder)
    return folder
