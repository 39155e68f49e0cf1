"""From shell text to words, simple commands and scripts."""
