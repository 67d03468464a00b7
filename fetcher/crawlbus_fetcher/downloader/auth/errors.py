"""The ways in which a sign-in fails."""

from crawlbus_fetcher.downloader.response import DownloadError


class SignInError(DownloadError):
    """Raised when a host cannot be signed in to. It fails the request and the round."""

    def __init__(self, cause: str) -> None:
        super().__init__("refused", cause)


class RefusedError(SignInError):
    """Raised when the password may be wrong, so that another try could lock the account."""
