"""The user's knowledge: `readers` make `entries` of files, and a `folder` holds their index.

An index has the table of `names` that texts are matched against, and a `source` to search:
`embedded`, `elasticsearch` or `web`.
"""
