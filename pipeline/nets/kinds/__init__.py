"""The built-in nets. `conf/model/KIND.yaml` holds the keys of the class `Model` in `KIND.py`."""
