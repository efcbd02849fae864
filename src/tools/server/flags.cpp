#include "tools/server/flags.h"

#include "base/strip.h"
#include "tools/server/access.h"
#include "vlm/chat/text_file.h"

namespace polyrope::cli {
namespace {

void add_mebibytes(CLI::App& program, const std::string& name, std::size_t& bytes, int least, int most,
                   const std::string& help) {
  program
      .add_option_function<int>(
          name, [&bytes](int mebibytes) { bytes = std::size_t(mebibytes) << 20; }, help)
      ->check(CLI::Range(least, most).description(""))
      ->default_str(std::to_string(bytes >> 20));
}

void add_count(CLI::App& program, const std::string& name, Index& count, int least, int most,
               const std::string& help) {
  program.add_option(name, count, help)
      ->check(CLI::Range(least, most).description(""))
      ->capture_default_str();
}

std::string read_api_key(const std::string& file) {
  return std::string(stripped(without_bom(vlm::read_text_file(file, std::size_t{1} << 20))));
}

/// cpp-httplib decodes a % in a header, so a key with one could never match.
bool fits_a_header(const std::string& key) {
  return !key.empty() && key.size() <= 1024 &&
         std::ranges::all_of(key, [](char c) { return ' ' < c && c <= '~' && c != '%'; });
}

}  // namespace

void ServerFlags::add_to(CLI::App& program) {
  load.add_to(program);
  program.add_option("--host", host, "The address to listen on; any but loopback needs an API key")
      ->capture_default_str();
  program.add_option("--port", port, "0 takes any that is free")
      ->check(CLI::Range(0, 65535).description(""))
      ->capture_default_str();
  program.add_option("--api-key", api_key, "The key that clients must send")->envname("POLYROPE_API_KEY");
  program.add_option("--api-key-file", api_key_file, "A file with the key, in place of --api-key");

  // Each request holds a socket, and cpp-httplib serves none whose number is 1,024 or more.
  add_count(program, "--max-running", engine.max_running, 1, 128, "The most requests that step together");
  add_count(program, "--max-queue", max_queue, 0, 512, "The most further requests that wait");
  add_count(program, "--max-context", engine.max_context, 2, 1 << 24,
            "The most tokens of a prompt and its answer");
  add_mebibytes(program, "--max-body", max_body_bytes, 1, 256, "The most MiB of a request");
  add_count(program, "--max-images", max_images, 0, INT_MAX, "The most images and videos of a request");
  add_count(program, "--max-input-pixels", max_input_pixels, 1, INT_MAX,
            "The most pixels of a request's images together, or of a video's frame, as they are sent");
  add_mebibytes(program, "--image-budget", image_budget, 0, 1 << 24,
                "The most MiB of resized images of all requests together");
  add_mebibytes(program, "--prefix-budget", engine.prefix_budget, 0, 1 << 24,
                "The most MiB of prompts and encoded images that are kept for later requests");

  answer.max_tokens = 4096;
  add_chat_flags_to(program);
  for (const char* for_questions : {"--raw", "--folder-fps"})
    program.remove_option(program.get_option(for_questions));
  program.get_option("--max-tokens")->description("The longest answer, if a request sets no limit");
  program.get_option("--video-tokens")
      ->description(
          "The most tokens of a request's videos; frames shrink to fit. Default: 3/4 of --max-context");
  program.get_option("--temperature")->description("0 is greedy. Default: the checkpoint's");
  program.get_option("--seed")->description("For requests that give none. Default: a random one for each");
}

void ServerFlags::finish() {
  PromptFlags::finish(load.session);
  engine.chat = chat;
  require(answer.max_tokens > 0, "--max-tokens must be at least 1");
  const vlm::Sampler checks_ranges(sampling.over({}));
  if (!video.total_tokens) video.total_tokens = engine.max_context * 3 / 4;

  if (api_key_file) api_key = read_api_key(*api_key_file);
  require(!api_key || fits_a_header(*api_key),
          "{}: a key must be 1 to 1024 ASCII characters, with no space or %",
          api_key_file.value_or("--api-key"));
  if (host == "localhost") host = "127.0.0.1";
  require(
      api_key || is_loopback(host),
      "--host {} lets other machines in, so it needs an API key: set POLYROPE_API_KEY or give --api-key-file",
      host);
}

}  // namespace polyrope::cli
