"""Will my model recite its private data?"""
