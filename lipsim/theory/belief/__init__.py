"""What an observer believes, and when it opts out."""
