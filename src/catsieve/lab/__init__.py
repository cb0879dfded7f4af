"""The laboratory loop: from a spreadsheet of measured catalysts to the next ones to make.

Start with `sheet.read_sheet`, then call `train.validate`, `train.predict`, `suggest.suggest` or `explain.explain`.
"""
