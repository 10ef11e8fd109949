"""A PDF's prose, from the place, size and direction of each character.

`reading` takes a page through `glyphs`, `words`, `margins`, `order` and `lines`, and then the whole document through
`furniture` and `wrapping`. A distance is in ems, the size of the type, unless it says otherwise.
"""
