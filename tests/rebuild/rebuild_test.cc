// `canon rebuild` with real shell scripts as builds.
#include "support/text/json.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

using Triggers = std::map<std::string, std::string>;

class Rebuild : public InDirectory {
 protected:
  static Ran run(const std::string& script, const std::string& options, const std::string& prefix = "") {
    put("src/build.sh", "mkdir -p dist; echo same >dist/plain\n" + script + "\n");
    const Ran ran =
        attempt(fmt::format("mkdir -p tmp; TMPDIR=$PWD/tmp {} canon rebuild --source src {} {} -- sh -e build.sh",
                            prefix, contains(options, "--artifacts") ? "" : "--artifacts dist", options));
    EXPECT_EQ(sh("ls -A tmp"), "");
    return ran;
  }
  static Json report(const std::string& script, const std::string& options, const std::string& prefix = "") {
    const Ran ran = run(script, "--json " + options, prefix);
    if (ran.status == 2) throw std::runtime_error(ran.err);
    return Json::parse(ran.out);
  }
  static Triggers triggers(const Json& report) {
    Triggers found;
    for (const Json& finding : report["findings"])
      found[finding["path"].get<std::string>().substr(5)] =
          join(finding["variations"].get<std::vector<std::string>>(), " ");
    return found;
  }
};

TEST_F(Rebuild, AReproducibleBuildTakesTwo) {
  const Json json = report("seq 9 >dist/numbers", "");
  EXPECT_EQ(json["verdict"], "identical");
  EXPECT_EQ(json["builds"], 2);
}

TEST_F(Rebuild, NamesEachVariationThatThisMachineCanMake) {
  const Triggers leaks{{"build-path", "pwd -P"},
                       {"time", "touch new; date -ur new +%Y"},
                       {"timezone", "date -d @0 +%F"},
                       {"locale", "env printf '%s\\n' t z | sort"},
                       {"umask", "stat -c %a build.sh"},
                       {"user", "echo $USER; id -un"},
                       {"host", "uname -n"},
                       {"kernel", "uname -r"},
                       {"home", "echo $HOME"},
                       {"cpus", "getconf _NPROCESSORS_ONLN"},
                       {"file-order", "mkdir d; touch d/a d/b; find d"},
                       {"aslr", "env -i grep -m1 grep /proc/self/maps"},
                       {"shell", "echo $SHELL ${BASH_VERSION-}"}};
  std::string script;
  for (const auto& [name, leak] : leaks) script += fmt::format("({}) | md5sum | tr 0-9 g-p >dist/{}\n", leak, name);
  const Json json = report(script, "");
  Triggers expected;
  for (const Json& name : json["varied"]) expected[name] = name;
  EXPECT_GE(expected.size(), 8U) << json["not_tried"];
  Triggers found = triggers(json);
  if (!expected.contains("aslr")) found.erase("aslr");
  EXPECT_EQ(found, expected);
  EXPECT_EQ(json["builds"], 9);
}

TEST_F(Rebuild, TellsPairsFromChanceAndTheClock) {
  const Json json = report(R"sh(letters() { md5sum | tr 0-9 g-p; }
                                (umask; echo $HOME) | letters >dist/either; od -N8 /dev/urandom | letters >dist/dice
                                if [ $(umask) = 0002 ] && [ $(date +%z) = +1400 ]; then echo yes; fi >dist/both
                                date -u '+built %F %T.%N' >dist/stamp)sh",
                           "--vary umask,home,timezone,time");
  EXPECT_EQ(triggers(json),
            (Triggers{{"either", "umask home"}, {"both", "timezone umask"}, {"dice", "none"}, {"stamp", "time"}}));
}

TEST_F(Rebuild, TellsARandomNumberFromATime) {
  const Json json = report("shuf -n1 -i 1100000000-1199999999 >dist/dice; date +%s >dist/stamp", "--vary umask,time");
  EXPECT_EQ(triggers(json), (Triggers{{"dice", "none"}, {"stamp", "time"}}));
  for (const Json& finding : json["findings"])
    EXPECT_EQ(finding["cause"], finding["path"] == "dist/dice" ? "content" : "timestamp");
}

TEST_F(Rebuild, SpendsNoBuildOnWhatTheBaselineAccepts) {
  const std::string script = "echo builddir=$PWD >dist/info";
  EXPECT_EQ(run(script, "--vary build-path --write-baseline known.toml").status, 0);
  const Json json = report(script, "--vary build-path,umask --baseline known.toml");
  EXPECT_EQ(json["verdict"], "accepted");
  EXPECT_EQ(json["builds"], 2);
}

TEST_F(Rebuild, MapPathTakesTheSourceForItsCopies) {
  const std::string script = "echo 'int x;' >x.c; gcc -g -c x.c -o dist/x.o";
  EXPECT_THAT(run(script, "--vary build-path").out, HasSubstr("with --map-path $PWD\n"));
  EXPECT_EQ(run(script, "--vary build-path --map-path $PWD/src").status, 0);
}

TEST_F(Rebuild, TheBuildGetsTheCallersEnvironmentLimitsAndSignals) {
  // glibc keeps the signals 32 and 33 for itself, and takes one as soon as a thread starts.
  const std::string state =
      "echo ${TZ-unset} $(ulimit -Sn); grep ^Sig[IB] /proc/self/status | "
      "while read -r name mask; do echo $name $((0x$mask & ~(3 << 31))); done";
  sh("ulimit -Sn 500; env -u TZ sh -c '" + state + "' >expected");
  EXPECT_EQ(run("(" + state + ") >dist/state", "--vary umask --keep kept", "env -u TZ prlimit --nofile=500:").status,
            0);
  EXPECT_EQ(contents("kept/1/artifacts/dist/state"), contents("expected"));
  EXPECT_EQ(contents("kept/2/variations"), "umask\n");
}

TEST_F(Rebuild, LeavesTheSourceAloneAndFollowsItsSymlinks) {
  sh("mkdir src; echo old >src/file; echo outer >outer; ln -s $PWD/src/file src/absolute; ln -s ../outer src/relative");
  EXPECT_EQ(run("echo new >absolute; cat file relative >dist/both", "--vary build-path --keep src/kept").status, 0);
  EXPECT_EQ(contents("src/file"), "old\n");
  EXPECT_EQ(contents("src/kept/2/artifacts/dist/both"), "new\nouter\n");
}

TEST_F(Rebuild, TakesGlobsSymlinksAndTheParentDirectory) {
  const Ran ran = run("umask >real; ln -s real link; echo same >../a.pkg", "--vary umask --artifacts link '../*.pkg'");
  EXPECT_EQ(ran.status, 1) << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("triggered by umask: link\n"));
  EXPECT_THAT(ran.out, HasSubstr("1 identical, 0 equivalent, 1 different"));
}

TEST_F(Rebuild, AnArtifactFromTheSourceIsNoResult) {
  put("src/old/program", "stale");
  const Ran ran = run("", "--vary umask --artifacts old");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("made no artifact; the source already holds old/program"));
  EXPECT_THAT(run("", "--vary umask --artifacts dist old").err, HasSubstr("did not make them again: old/program"));
  EXPECT_THAT(run("", "--vary umask --artifacts dist typo").err,
              HasSubstr("made nothing that matches --artifacts 'typo'"));
}

TEST_F(Rebuild, AFailedBuildShowsItsLogAndItsVariations) {
  const Ran ran = run(R"(test $(umask) = 0022 || { printf 'no \033[31mcompiler\n'; exit 3; })", "--vary umask,home");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("build 2 failed with exit status 3. It ran with these variations: umask, home"));
  EXPECT_THAT(ran.err, HasSubstr("compiler"));
  EXPECT_THAT(ran.err, Not(HasSubstr("\033")));
}

TEST_F(Rebuild, RefusesBadRequestsBeforeItBuilds) {
  sh("mkdir full; touch full/precious");
  for (const char* options :
       {"--vary tiem", "--keep full", "--artifacts /etc", "--artifacts ../../x", "--report no/such.md"}) {
    const Ran ran = run("", options);
    EXPECT_EQ(ran.status, 2) << options;
    EXPECT_THAT(ran.err, Not(HasSubstr("build 1"))) << options;
  }
  EXPECT_EQ(sh("ls full"), "precious\n");
}

TEST_F(Rebuild, ASignalEndsTheWholeBuildAndCleansUp) {
  put("src/build.sh", "set -m; (trap '' TERM; echo $BASHPID >$1; exec sleep 100) & wait");
  sh(R"(mkdir tmp; TMPDIR=$PWD/tmp canon rebuild --source src --artifacts dist --vary umask -- bash build.sh $PWD/pid &
        until test -s pid; do sleep 0.05; done; kill $!; status=0; wait $! || status=$?; test $status = 143
        test ! -e /proc/$(cat pid); rmdir tmp)");
}

TEST_F(Rebuild, SaysWhatItCouldNotVary) {
  put("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1");
  sh("chmod +x bin/bwrap; echo 'int main() {}' | gcc -static -xc - -o bin/static-tool");
  const Ran ran = run("static-tool; echo $USER >dist/who", "--vary host,user,time", "PATH=$PWD/bin:$PATH");
  EXPECT_THAT(ran.out, HasSubstr("not tried: host, because this machine does not allow the namespaces"));
  EXPECT_THAT(ran.out, ContainsRegex("tried only in part: user, [^\n]*USER and LOGNAME"));
  EXPECT_THAT(ran.out, ContainsRegex("tried only in part: time, [^\n]*: static-tool\n"));
  EXPECT_THAT(ran.out, HasSubstr("triggered by user: dist/who"));
}

TEST_F(Rebuild, WorksWithFakeroot) {
  const Ran ran =
      run("fakeroot sh -c 'chown 7 dist/plain; cp -a dist/plain copy; stat -c %u copy' >dist/owner", "--keep kept");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_EQ(contents("kept/2/artifacts/dist/owner"), "7\n");
}

TEST_F(Rebuild, TheClockAndTheZoneNeverCancelOut) {
  EXPECT_EQ(triggers(report("for h in 0 6 12 18; do date -d \"+$h hours\" +%u >dist/$h; done", "--vary time,timezone"))
                .size(),
            4U);
}

TEST_F(Rebuild, TheTimesOfSourceFilesVaryOnlyInAGitCheckout) {
  const std::string script = "date -ur build.sh +%F >dist/day";
  EXPECT_EQ(run(script, "--vary time").status, 0);
  sh("git init -q src");
  EXPECT_EQ(triggers(report(script, "--vary time")), (Triggers{{"day", "time"}}));
}

TEST_F(Rebuild, AnotherHomeIsNoBuildDirectory) {
  EXPECT_EQ(report("echo $HOME/.cargo >dist/cache", "--vary home")["findings"][0]["cause"], "environment");
}

TEST_F(Rebuild, TheShiftedClockKeepsTimeoutsAndFileTimesRight) {
  const Ran ran = run(R"sh(touch -d @1000000000 old; cp -p old copy; echo >written; touch touched; cp -p written kept
      test $(stat -c %Y copy) = 1000000000; test "$(stat -c %y kept)" = "$(stat -c %y written)"
      for file in written touched; do test $(($(date +%s) - $(stat -c %Y $file))) -lt 60; done; test ! written -nt touched
      timeout 20 python3 -c 'import threading, time; time.sleep(0.01); threading.Event().wait(0.01)'
      echo '#include <condition_variable>
            int main() { std::mutex m; std::unique_lock l(m); std::condition_variable c;
                         c.wait_until(l, std::chrono::system_clock::now() + std::chrono::milliseconds(10)); }' | g++ -xc++ -
      timeout 20 ./a.out)sh",
                      "--vary time");
  EXPECT_EQ(ran.status, 0) << ran.err;
}

}  // namespace
}  // namespace canon::test
