"""The git server: refs that move only by compare-and-swap."""

from tests.simulation.record import Push

URL = "/remote.git"


class Remote:
    def __init__(self, world):
        self.refs = world.record.refs
        self.has = set()  # object ids
        self._world = world

    def receive(self, process, sent, updates, atomic):
        """Gives the refs that did not move. As in git, a ref that is where it should go counts as moved."""
        record = self._world.record
        tips = {ref: self.refs[ref].id if ref in self.refs else None for ref in updates}
        stale = [ref for ref, (old, new) in updates.items() if tips[ref] not in (old, new)]
        failed = dict.fromkeys(updates if stale and atomic else stale, "[rejected] (stale info)")
        for ref, (_, new) in sorted(updates.items()):
            if ref not in failed and tips[ref] != new:
                old, commit = self.refs.pop(ref, None), record.objects.commits.get(new)
                if commit:
                    self.refs[ref] = commit
                    self.has.update([commit.id, *commit.files.values()])
                record.pushes.append(Push(process, self._world.kernel.now, ref, old, commit, sent))
                if ref.startswith("refs/heads/"):
                    subject = commit.message.partition("\n")[0] if commit else "removed"
                    self._world.say(f"pushes {ref.removeprefix('refs/heads/')}: {subject}", process)
        if failed:
            self._world.reached("a push lost a race", process)
        return failed

    def commit(self, ref, parent, files, message, author):
        """A person's commit."""
        world = self._world
        commit = world.record.objects.add_commit(parent and parent.id, files, message, world.clock(), author)
        old = self.refs[ref].id if ref in self.refs else None
        self.receive(world.kernel.process, world.kernel.now, {ref: (old, commit.id)}, atomic=True)
        return commit
