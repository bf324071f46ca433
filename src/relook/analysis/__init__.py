"""What is learnt from predictions: figures, errors, intervals, texts to label, wrong labels."""
