"""The carrier that survives chat apps: a mark in the coarse luma, which resizing and recompression keep.

`grid`, `view` and `layout` define the mark. `forecast`, `planning`, `marking` and `apps` write it; `search`, `edges`
and `trust` read it. See docs/format-robust.md.
"""
