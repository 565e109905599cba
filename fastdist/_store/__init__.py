"""What an Index holds, and the folder that stores it. docs/index-store.md describes the format."""
