#pragma once

#include <deque>
#include <thread>

#include "polyrope/vlm/engine.h"
#include "vlm/engine/job.h"
#include "vlm/engine/prefix_cache.h"
#include "vlm/model_runner.h"

namespace polyrope::vlm {

/// The engine's thread. All answers advance by one token in each step, which reads the weights once.
///
/// Prompts are read one after another. Cutting one into other passes would change its bits, so its work is
/// cut by time instead: it pauses wherever it is, for some steps and for prompts that are much shorter.
class Scheduler {
 public:
  Scheduler(const Model& model, const EngineOptions& options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// Any thread may call these two.
  void submit(std::shared_ptr<Job> job);
  EngineLoad load() const;

 private:
  struct Waiting {
    std::shared_ptr<Job> job;
    std::vector<Index> pass_ends;
  };
  struct Running {
    std::shared_ptr<Job> job;
    SequenceState sequence;
  };
  /// A prompt that is being read, as its pauses see it.
  struct Paused {
    std::size_t depth;
    Index work;
    Stopwatch since_start;
    double overtaken_seconds = 0;
  };

  void work();
  /// Returns false once the engine is closing.
  bool wait_for_work();
  /// Takes the first waiting job that has at most this much to read, if there is room for it.
  std::optional<Waiting> admit(std::optional<Index> most_work);
  /// `depth` counts the prompts that are paused for this one.
  void read(const Waiting& admitted, std::size_t depth);
  void serve_others(Paused& paused);
  /// Gives the answers their share of the time, once they have waited for a slice.
  void decode_if_due();
  void step();
  /// Hands the job its next token. Returns whether it needs another.
  bool advance(Running& running);
  void retire(Job& job, std::exception_ptr failure);

  Index max_running_;
  std::chrono::milliseconds slice_;
  ModelRunner decoder_;
  /// One for each depth, since a paused prompt still has its scratch memory.
  std::deque<ModelRunner> readers_;
  PrefixCache prefixes_;
  std::vector<Running> running_;
  Stopwatch since_step_;

  mutable std::mutex mutex_;  // guards the next two
  std::list<Waiting> waiting_;
  Index admitted_ = 0;
  std::condition_variable changed_;
  std::atomic<std::size_t> prefix_bytes_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread thread_{&Scheduler::work, this};
};

}  // namespace polyrope::vlm
