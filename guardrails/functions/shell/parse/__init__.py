"""Parse shell text into words, simple commands and scripts."""
