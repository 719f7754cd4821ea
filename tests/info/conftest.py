from tests.support.info_examples import grid, random, tennis  # noqa: F401
