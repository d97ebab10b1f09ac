"""Two pages: browse.html shows every test photo with every system's caption, and rate.html is for blind rating."""

from caplib.browse.page import browse_page, rating_page

__all__ = ["browse_page", "rating_page"]
