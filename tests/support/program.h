#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "support/scratch_folder.h"

namespace polyrope::testing {

struct Outcome {
  /// -1 if the program did not start, or did not exit by itself.
  int status = -1;
  std::string out;
  std::string err;
};

/// Runs words[0] with the other words as its arguments, without a shell and with a file as its input.
inline Outcome run_program(std::vector<std::string> words, const std::filesystem::path& input = "/dev/null") {
  const ScratchFolder folder;
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, (folder / "out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, (folder / "err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  pid_t child = 0;
  int status = 0;
  const bool exited = posix_spawn(&child, argv[0], &streams, nullptr, argv.data(), environ) == 0 &&
                      waitpid(child, &status, 0) == child && WIFEXITED(status);
  posix_spawn_file_actions_destroy(&streams);
  return {exited ? WEXITSTATUS(status) : -1, contents_of(folder / "out"), contents_of(folder / "err")};
}

/// What becomes of a program when a file reaches a size: the write fails, or a signal ends the program there.
enum class Fault { kFullDisk, kKill };

inline Outcome run_until_fault(Fault fault, int kibibytes, std::vector<std::string> words) {
  const std::string limit = "ulimit -c 0; ulimit -f " + std::to_string(2 * kibibytes) + "; exec \"$@\"";
  words.insert(words.begin(),
               {"/bin/sh", "-c", (fault == Fault::kFullDisk ? "trap '' XFSZ; " : "") + limit, "sh"});
  return run_program(words);
}

/// Expects that a program fails, and says so, with a full disk and with a closed pipe as its output.
inline void expect_failure_without_output(const std::vector<std::string>& words) {
  const ScratchFolder folder;
  // The pipe's only reader closes before the program starts. SIGPIPE is ignored, as under many supervisors.
  for (const char* script :
       {R"(exec "$@" >/dev/full)", R"(trap '' PIPE; mkfifo "$0"; exec 3<>"$0" >"$0" 3<&-; exec "$@")"}) {
    std::vector<std::string> shell{"/bin/sh", "-c", script, folder / "pipe"};
    shell.insert(shell.end(), words.begin(), words.end());
    const Outcome outcome = run_program(shell);
    EXPECT_EQ(outcome.status, 1) << words[1] << ": " << script;
    EXPECT_NE(outcome.err.find("cannot write"), std::string::npos) << outcome.err;
  }
}

/// Sets a window's title, clears the screen in 8-bit code, and turns the writing direction round.
inline const std::string kTerminalCodes =
    "\x1b]0;x\a\xc2\x9b"
    "2J\r" +
    std::string{'\xe2', '\x80', '\xae'};

/// Expects that a program showed kTerminalCodes, and only spelled out.
inline void expect_spelled_out(const Outcome& outcome) {
  const std::string shown = outcome.out + outcome.err;
  EXPECT_NE(shown.find("]0;x"), std::string::npos) << shown;
  EXPECT_EQ(shown.find_first_of("\x1b\a\r\x9b\xae"), std::string::npos) << ::testing::PrintToString(shown);
}

}  // namespace polyrope::testing
