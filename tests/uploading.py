"""What a browser sends when a student uploads a file, under ipywidgets 7 and 8."""

import gc

import ipywidgets


def upload_box():
    """The one open box of `with_upload`: its children are the button, the message and the picture."""
    boxes = [each for each in gc.get_objects() if type(each) is ipywidgets.VBox and each.comm and each.children]
    (box,) = [box for box in boxes if isinstance(box.children[0], ipywidgets.FileUpload)]
    return box


def upload(button, name, content):
    about = {"name": name, "type": "image/png", "size": len(content)}
    if ipywidgets.__version__.startswith("7."):
        button.set_state({"metadata": [about], "data": [memoryview(content)], "_counter": button._counter + 1})
    else:
        button.set_state({"value": [about | {"content": memoryview(content), "last_modified": 0}]})
