"""Users' file formats, one module per format.

Register an output format in `writer`, a JSON row format in `row_formats.ROW_FORMATS`, and a file
type that its suffix identifies in `reader.FILE_READERS`.
"""
