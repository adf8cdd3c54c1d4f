"""Jobs and queues."""

import re
import shlex

from playwright.sync_api import expect

from bench.testbed import host

from .stage import MARKUP, QUOTES, SCRIPTS, Stage, Tab, same

MAPS = 6


def submit(stage: Stage, name: str, folder: str, script: str) -> None:
    """Starts a job whose mappers log some markup, and run `script` with their input in $line."""
    stage.put(f"{folder}/in", {f"{index}": f"{index}\n".encode() for index in range(MAPS)})
    mapper = stage.scratch / "mapper.sh"
    log = f"echo {shlex.quote(MARKUP)} >&2"
    mapper.write_text(f"#!/bin/sh\nread -r line\n{log}\n{script}\necho $line\n")
    settings = {"job.name": name, "job.queuename": "etl", "map.speculative": "false"}
    options = [f"-Dmapreduce.{key}={value}" for key, value in settings.items()]
    options += ["-files", str(mapper), "-input", f"{folder}/in", "-output", f"{folder}/out"]
    stage.howdah("streaming", *options, "-mapper", mapper.name, "-reducer", "cat", "-background")


def open_job(tab: Tab, name: str) -> None:
    tab.go("jobs")
    tab.main.get_by_role("searchbox").fill(name.upper())
    expect(tab.main.locator("tbody tr")).to_have_count(1)
    tab.link(name).click()
    expect(tab.main.locator("h1")).to_contain_text(name)


def expect_logs(tab: Tab) -> None:
    """The master's is shown first."""
    tab.link("Logs").click()
    expect(tab.main.locator("pre")).to_contain_text("attempt_")
    tab.main.locator('a[href$="_000002&file=stderr"]').click()
    expect(tab.main.locator("pre")).to_contain_text(MARKUP)


def finished(stage: Stage) -> None:
    name = f"{QUOTES} {SCRIPTS}"
    script = f"""
        case $mapreduce_task_attempt_id in *_m_000002_0) exit 3;; esac
        echo {shlex.quote(f"reporter:counter:{SCRIPTS},{MARKUP},1000")} >&2
        sleep 0.$((line + 3))"""
    submit(stage, name, "/finished", script)
    with stage.tab() as tab:
        open_job(tab, name)
        expect(tab.main.locator("h1")).to_contain_text("succeeded")
        expect(tab.main.locator(".timeline .bar.map.succeeded")).to_have_count(MAPS)
        expect(tab.main.locator(".timeline .bar.reduce.succeeded")).to_have_count(1)
        expect(tab.main.locator(".timeline .bar.failed")).to_have_count(1)
        expect(tab.row("failed").first).to_contain_text(MARKUP)
        tab.snap("job-finished")
        tab.link("Counters").click()
        group = tab.main.locator(".card").filter(has=tab.page.get_by_role("heading", name=SCRIPTS))
        expect(group.locator("td")).to_have_text([MARKUP, f"{MAPS},000"])
        tab.snap("job-counters")
        expect_logs(tab)
        with tab.refused("404"):
            tab.go("job", id="application_1_0001")
            tab.shows("is unknown")


def running(stage: Stage) -> None:
    script = "if [ $line -ge 3 ]; then sleep 900; else sleep $line; fi"
    submit(stage, MARKUP, "/running", script)
    with stage.tab() as tab, stage.tab(stage.link("--user", "bob")) as bob:
        open_job(tab, MARKUP)
        # The page is not loaded again meanwhile.
        tab.shows("3 done · 3 running")
        expect(tab.main.locator(".timeline .bar.map.running")).to_have_count(3)
        tab.snap("job-running")
        expect_logs(tab)
        tab.snap("job-logs")

        open_job(bob, MARKUP)
        bob.shows("There are no tasks to show")
        with bob.refused("403"):
            bob.link("Logs").click()
            expect(bob.main.get_by_role("alert")).to_be_visible()
            expect(bob.main.locator("pre")).to_have_count(0)
            bob.press("Kill")
            bob.press("Kill", bob.dialog)
            expect(bob.dialog.get_by_role("alert")).to_contain_text("bob")
        bob.go("snapshots")

        tab.go("queues")
        expect(tab.row("etl").locator("td").nth(3)).to_have_text("60%")
        expect(tab.row("etl").locator("td").nth(7)).to_have_text("1")
        tab.snap("queues")
        for page, name in (("", "overview"), ("nodes", "racks"), ("jobs", "jobs")):
            tab.go(page)
            tab.snap(name)
        tab.link("Active").click()
        expect(tab.main.locator("tbody tr")).to_have_count(1)
        tab.link(MARKUP).click()
        tab.press("Kill")
        tab.answer("Kill")
        expect(tab.main.locator("h1")).to_contain_text("killed")
        expect(tab.main.locator(".timeline .bar.map.killed")).to_have_count(3)
        listed = stage.howdah("job", "-list", "all")
        host.expect(re.search("KILLED", listed), f"no job was killed:\n{listed}")
        same(stage.names("/running"), ["in"])


CASES = [finished, running]
