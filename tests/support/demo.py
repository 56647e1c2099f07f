import subprocess

from tests.support.processes import GVF, Process, clean_environment, wait_for


class Demo(Process):
    def __init__(self, folder, *flags, **variables):
        self._log, self.scratch = folder / "demo.log", folder / "scratch"
        self.scratch.mkdir()
        environment = clean_environment(TMPDIR=str(self.scratch), **variables)
        with self._log.open("w") as log:
            self.process = subprocess.Popen([GVF, "demo", *flags], stdout=log, stderr=log, env=environment, cwd=folder)

    @property
    def printed(self):
        return self._log.read_text()

    def dashboard(self):
        wait_for(lambda: "Dashboard: " in self.printed or self.process.poll() is not None, "the demo")
        assert "Dashboard: " in self.printed, self.printed
        return self.printed.split("Dashboard: ")[1].split()[0]

    def kill(self):
        self.stop()  # So that it ends its server.
