"""The parts of a page: tables, text views, bars, the prompt and the editor."""
