"""`detect`: tests on suspect images in three sub-folders, their verdict, and the ways to show it."""
