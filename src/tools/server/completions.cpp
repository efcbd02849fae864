#include "tools/server/completions.h"

#include <random>

#include "tools/server/access.h"
#include "tools/server/http_server.h"
#include "tools/server/responses.h"

namespace polyrope::cli {
namespace {

/// No tokenizer averages this many bytes a token on a real text.
constexpr Index kMaxBytesPerToken = 32;

std::uint64_t random_bits() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

/// Refuses what would take long to resize or tokenize, only to be refused then.
void require_modest(const std::vector<vlm::Message>& messages, const ServerFlags& flags) {
  Index images = 0, text_bytes = 0;
  const auto count_text = [&](const std::string* text) {
    if (text != nullptr) text_bytes += std::ssize(*text);
    return text != nullptr;
  };
  for (const vlm::Message& message : messages) {
    text_bytes += std::ssize(message.role) + std::ssize(message.fields);
    count_text(std::get_if<std::string>(&message.content));
    const auto* parts = std::get_if<std::vector<vlm::Part>>(&message.content);
    if (parts == nullptr) continue;
    for (const vlm::Part& part : *parts) images += count_text(std::get_if<std::string>(&part)) ? 0 : 1;
  }
  require(images <= flags.max_images,
          "the messages have {} images and videos, past the limit of {} (--max-images)", images,
          flags.max_images);
  if (text_bytes > kMaxBytesPerToken * flags.engine.max_context) {
    throw vlm::PromptTooLong(
        fmt::format("the messages have {} bytes of text, too many for the limit of {} tokens (--max-context)",
                    text_bytes, flags.engine.max_context));
  }
}

}  // namespace

/// A request that holds one of the places. Destroying it cancels its work.
struct Completions::Job {
  std::shared_ptr<void> place;
  ImageMemory::Lease pixels;
  std::optional<vlm::PendingAnswer> pending;
  Completion completion;
  bool stream = false;
  bool include_usage = false;

  /// Frees the place before the client can see the answer end, so that its next request finds room.
  vlm::Answer finish() {
    vlm::Answer answer = pending.value().get();
    pending.reset();
    pixels.reset();
    place.reset();
    return answer;
  }
};

Completions::Completions(const ServerFlags& flags, const vlm::Model& model, std::string model_name)
    : flags_(flags),
      model_name_(std::move(model_name)),
      log_{.quiet = flags.load.quiet},
      defaults_{.answer = flags.answer,
                .messages = {.video = flags.video, .max_pixels = flags.max_input_pixels}},
      images_(flags.image_budget),
      engine_(model, flags.engine) {
  defaults_.answer.sampling = flags.sampling.over(model.sampling());
}

void Completions::answer(const httplib::Request& request, httplib::Response& response,
                         const httplib::ContentReader& reader) {
  require_json_body(request);
  const auto job = std::make_shared<Job>();
  job->place = {nullptr, [this](void*) { --taken_places_; }};
  if (++taken_places_ > flags_.max_requests()) {
    throw HttpError(
        429, "queue_full",
        fmt::format("the server has its limit of {} requests (--max-running and --max-queue); try again",
                    flags_.max_requests()));
  }
  start(*job, HttpServer::read_body(request, reader, flags_.max_body_bytes));

  if (job->stream) {
    response.set_header("Cache-Control", "no-cache");
    response.set_chunked_content_provider(
        "text/event-stream",
        [this, job](std::size_t, httplib::DataSink& sink) { return stream(*job, sink); });
    return;
  }
  const vlm::Answer answer = job->finish();
  log_.answered(answer);
  response.set_content(to_text(job->completion.whole(answer)), "application/json");
}

void Completions::start(Job& job, const std::string& body) {
  RequestDefaults defaults = defaults_;
  if (!flags_.sampling.seed) defaults.answer.sampling.seed = random_bits();
  defaults.answer.cancelled = [&connection = HttpServer::connection()] { return connection.abandoned(); };
  ImageMemory::Lease turn;
  defaults.before_decoding = [&] { turn = images_.turn_to_decode(defaults.answer.cancelled); };
  defaults.answer.on_prompt = [&](const vlm::Prompt& prompt, std::string_view) {
    job.pixels = images_.hold(prompt);
  };
  job.completion = {.id = fmt::format("chatcmpl-{:016x}", random_bits()),
                    .model = model_name_,
                    .created = std::time(nullptr)};
  try {
    const ChatRequest request = parse_chat_request(body, defaults);
    require_modest(request.messages, flags_);
    job.stream = request.stream;
    job.include_usage = request.include_usage;
    job.pending = engine_.reply(request.messages, request.answer);
  } catch (const vlm::Cancelled&) {
    throw;
  } catch (const vlm::PromptTooLong& error) {
    throw HttpError(400, "context_length_exceeded", error.what());
  } catch (const Error& error) {
    throw HttpError(400, "invalid_request", error.what());
  }
}

bool Completions::stream(Job& job, httplib::DataSink& sink) const {
  const auto send_data = [&](const std::string& data) {
    const std::string event = "data: " + data + "\n\n";
    return sink.write(event.data(), event.size());
  };
  const auto send = [&](const Json& chunk) {
    if (!send_data(to_text(chunk))) throw vlm::Cancelled();
  };
  try {
    send(job.completion.role_chunk());
    while (const std::optional<std::string> text = job.pending.value().next())
      send(job.completion.text_chunk(*text));
    const vlm::Answer answer = job.finish();
    send(job.completion.finish_chunk(answer));
    if (job.include_usage) send(job.completion.usage_chunk(answer));
    log_.answered(answer);
    send_data("[DONE]");
  } catch (...) {
    const HttpError error = as_http_error(std::current_exception());
    log_.failed(error);
    send_data(to_text(error_json(error)));
  }
  sink.done();
  return true;
}

HttpError as_http_error(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const HttpError& error) {
    return error;
  } catch (const vlm::Cancelled&) {
    return {503, "cancelled", "the server is stopping, or the client closed its side of the connection"};
  } catch (const std::bad_alloc&) {
    return {503, "out_of_memory", "the server has too little memory for this request"};
  } catch (const std::exception& error) {
    return {500, "internal_error", error.what()};
  }
}

}  // namespace polyrope::cli
