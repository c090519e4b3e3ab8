"""Reading what format 1 stored, when the adapter and the word predictor were no parts of their own."""

_MOVED = {
    "decoder.feature_": "decoder.adapter.feature_",
    "decoder.values.": "decoder.adapter.values.",
    "decoder.summary.": "decoder.adapter.summary.",
    "decoder.word_query.": "decoder.word_predictor.query.",
    "decoder.word_bias": "decoder.word_predictor.bias",
}


def current_name(name: str) -> str:
    """What a weight of any format is called now."""
    return next((new + name.removeprefix(old) for old, new in _MOVED.items() if name.startswith(old)), name)
