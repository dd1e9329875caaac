"""Sources that name photos, and one downloader that fetches them."""
