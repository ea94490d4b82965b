pytest_plugins = ["tests.support.local_model", "tests.support.databases", "tests.support.proxy"]
