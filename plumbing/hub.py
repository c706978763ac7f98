"""What must be set before anything is fetched from the Hugging Face hub."""

_LONGEST_WAIT_SECONDS = 86_400


def prepare_hub() -> None:
    """Some mirrors ask for an HF_HUB_ETAG_TIMEOUT of decades, which overflows the hub's client."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
