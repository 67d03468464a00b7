"""Downloads pages: the Downloader protocol, and its implementation with httpx."""
