"""browse.html: one page with every test photo and every system's caption, and a blind mode for rating them."""

from caplib.browse.page import browse_page

__all__ = ["browse_page"]
