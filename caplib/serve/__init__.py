"""`caplib serve`: a page on this computer that captions the photos that it is given.

`models` captions, `views` writes HTML, `page` joins them in Gradio, `guard` refuses requests and `server` listens.
"""
