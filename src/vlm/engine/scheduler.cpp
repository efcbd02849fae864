#include "vlm/engine/scheduler.h"

#include <algorithm>
#include <ranges>

#include "vlm/cancelling.h"
#include "vlm/pass_ends.h"

namespace polyrope::vlm {
namespace {

/// A prompt may pass one that has this many times as much to read. So those that are paused need little more
/// scratch memory together than the longest does.
constexpr Index kOvertakingRatio = 4;
/// While prompts wait, they get this many times as much time as the answers do.
constexpr int kReadingRatio = 4;

}  // namespace

Scheduler::Scheduler(const Model& model, const EngineOptions& options)
    : max_running_(options.max_running),
      slice_(options.slice),
      decoder_(model, options.chat.attention_type),
      prefixes_(model, session_options(options.chat), options.prefix_budget) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
  for (const Running& running : running_) running.job->fail(std::make_exception_ptr(Cancelled()));
  for (const Waiting& waiting : waiting_) waiting.job->fail(std::make_exception_ptr(Cancelled()));
}

void Scheduler::submit(std::shared_ptr<Job> job) {
  std::vector<Index> pass_ends = shareable_pass_ends(job->request.prompt(), decoder_.model);
  const std::lock_guard lock(mutex_);
  waiting_.push_back({std::move(job), std::move(pass_ends)});
  changed_.notify_one();
}

EngineLoad Scheduler::load() const {
  const std::lock_guard lock(mutex_);
  return {.running = admitted_, .waiting = std::ssize(waiting_), .prefix_bytes = prefix_bytes_};
}

void Scheduler::work() {
  while (wait_for_work()) {
    if (std::optional<Waiting> next = admit({})) {
      read(*next, 0);
      decode_if_due();
    } else {
      step();
    }
  }
}

bool Scheduler::wait_for_work() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closing_ || !waiting_.empty() || !running_.empty(); });
  return !closing_;
}

std::optional<Scheduler::Waiting> Scheduler::admit(std::optional<Index> most_work) {
  const std::lock_guard lock(mutex_);
  waiting_.remove_if([](const Waiting& waiting) { return waiting.job->abandoned.load(); });
  if (admitted_ == max_running_) return std::nullopt;
  const auto next = std::ranges::find_if(waiting_, [&](const Waiting& waiting) {
    return !most_work || prefixes_.work_left(waiting.job->request.prompt(), waiting.pass_ends) <= *most_work;
  });
  if (next == waiting_.end()) return std::nullopt;
  Waiting admitted = std::move(*next);
  waiting_.erase(next);
  ++admitted_;
  return admitted;
}

void Scheduler::read(const Waiting& admitted, std::size_t depth) {
  Job& job = *admitted.job;
  const Prompt& prompt = job.request.prompt();
  if (running_.empty()) since_step_ = {};
  try {
    if (depth == readers_.size()) readers_.emplace_back(decoder_.model, decoder_.attention_type);
    const Index work = prefixes_.work_left(prompt, admitted.pass_ends);
    Running running{admitted.job, prefixes_.start(prompt, admitted.pass_ends)};
    Paused paused{.depth = depth, .work = work};
    readers_[depth].cpu.pause_every(std::min(slice_ / 2, kCancelInterval), [&] {
      if (job.abandoned || closing_) throw Cancelled();
      serve_others(paused);
    });
    job.request.begin(readers_[depth].read(running.sequence, admitted.pass_ends, {}, [&] {
      prefixes_.offer(running.sequence, admitted.pass_ends);
      prefix_bytes_ = prefixes_.bytes();
    }));
    if (advance(running)) running_.push_back(std::move(running));
  } catch (...) {
    retire(job, std::current_exception());
  }
}

void Scheduler::serve_others(Paused& paused) {
  // However many come, they get no more time than the paused prompt has had itself.
  while (!closing_ && 2 * paused.overtaken_seconds <= paused.since_start.seconds()) {
    const std::optional<Waiting> shorter = admit(paused.work / kOvertakingRatio);
    if (!shorter) break;
    const Stopwatch overtaking;
    read(*shorter, paused.depth + 1);
    paused.overtaken_seconds += overtaking.seconds();
    decode_if_due();
  }
  decode_if_due();
}

void Scheduler::decode_if_due() {
  if (since_step_.elapsed() < slice_) return;
  const Stopwatch decoding;
  do {
    step();
  } while (!running_.empty() && decoding.elapsed() < slice_ / kReadingRatio);
}

void Scheduler::step() {
  std::vector<char> goes_on(running_.size());
  try {
    std::vector<SequenceState*> sequences;
    std::vector<TokenId> ids;
    for (Running& running : running_) {
      sequences.push_back(&running.sequence);
      ids.push_back(running.job->request.answer().ids.back());
    }
    decoder_.append(sequences, ids);
    decoder_.cpu.for_each(std::ssize(running_),
                          [&](Index index) { goes_on[index] = advance(running_[index]); });
  } catch (...) {
    for (const Running& running : running_) retire(*running.job, std::current_exception());
  }
  std::erase_if(running_, [&](const Running& running) { return !goes_on[&running - running_.data()]; });
  since_step_ = {};
}

bool Scheduler::advance(Running& running) {
  Job& job = *running.job;
  try {
    if (job.abandoned) throw Cancelled();
    std::string text = job.request.choose(running.sequence.logits, running.sequence.prompt.ids());
    if (job.cut_short) text += job.request.end();
    const bool ends = job.request.ended();
    if (ends) retire(job, nullptr);
    job.deliver(text, ends);
    return !ends;
  } catch (...) {
    retire(job, std::current_exception());
    return false;
  }
}

void Scheduler::retire(Job& job, std::exception_ptr failure) {
  {
    const std::lock_guard lock(mutex_);
    --admitted_;
  }
  if (failure) job.fail(std::move(failure));
}

}  // namespace polyrope::vlm
