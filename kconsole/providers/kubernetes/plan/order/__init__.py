"""Works out what must be written before what."""
