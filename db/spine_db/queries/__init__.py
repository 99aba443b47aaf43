"""Questions about what a node holds. The CLI, the dashboard and the API all ask them here.

None of them writes, and each is answered from an index, so its cost follows its answer's size.
"""
