"""Serves in a thread that sleeps until it is needed. `serve_forever` would wake to look for its end."""

import selectors
import socket
import threading


def listen(server):
    """Gives the function that stops and closes the server."""
    ours, theirs = socket.socketpair()
    server.timeout = 0

    def serve():
        with theirs, selectors.PollSelector() as events:
            for each in server, theirs:
                events.register(each, selectors.EVENT_READ)
            while all(key.fileobj is server for key, _ in events.select()):
                server.handle_request()

    def stop():
        with ours:
            if thread.is_alive():
                ours.shutdown(socket.SHUT_WR)  # a child that is just starting may hold a copy
                thread.join()
        server.server_close()

    (thread := threading.Thread(target=serve, daemon=True)).start()
    return stop
