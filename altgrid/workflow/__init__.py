"""One module per command, each with the public function of its name."""
