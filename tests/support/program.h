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

}  // namespace polyrope::testing
