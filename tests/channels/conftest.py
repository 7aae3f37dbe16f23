from tests.support.chat_sites import site  # noqa: F401
