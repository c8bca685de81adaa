"""retape.compile. The extension module walks objects at each call, by plans that are made here."""
