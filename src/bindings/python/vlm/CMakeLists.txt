polyrope_python_module(vlm)
