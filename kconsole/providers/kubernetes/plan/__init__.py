"""Works out what each state would do to its object, with reads and dry runs only."""
