"""Values that show by their form, or by the word before them. The lists of such words are model-labelled."""
