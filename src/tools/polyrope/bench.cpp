#include <algorithm>

#include "base/require.h"
#include "tools/common/timing.h"
#include "tools/polyrope/machine.h"
#include "tools/polyrope/probes.h"
#include "tools/polyrope/simulation.h"
#include "tools/polyrope/subcommands.h"
#include "tools/polyrope/workloads.h"

namespace polyrope::cli {
namespace {

struct Bench {
  std::string file;
  std::vector<std::string> only;
  Type precision = Type::kF32;
  ContextOptions context;
  double budget = 1;
  bool avx2 = false;
  bool simulated = false;
  bool json = false;

  void add_to(CLI::App& command) {
    command
        .add_option("--workloads", file, "A JSON list of workloads. Default: the shapes of Qwen-VL models")
        ->check(CLI::ExistingFile.description(""));
    command.add_option("--only", only, "The names to run")->delimiter(',');
    add_choice(command, "--precision", precision, kPrecisions,
               "The type of the matrix products or, for decode, of the cache. Default: f32");
    add_threads_option(command, context);
    command.add_flag("--always-onednn", context.always_onednn,
                     "Keep the products on oneDNN, even where Highway is faster");
    command.add_flag("--avx2", avx2, "Use no instructions newer than AVX2");
    command.add_flag("--simulate", simulated, "Simulate how the tasks would divide among --threads cores");
    command.add_option("--seconds", budget, "How long to repeat each workload. Default: 1")
        ->check(CLI::Range(0.0, 3600.0).description(""));
    add_json_flag(command, json);
  }

  std::vector<Workload> chosen() const {
    std::vector<Workload> workloads = file.empty() ? standard_workloads() : read_workloads(file);
    for (const std::string& name : only) {
      require(std::ranges::contains(workloads, name, &Workload::name), "there is no workload named '{}'",
              name);
    }
    std::erase_if(workloads,
                  [&](const Workload& w) { return !only.empty() && !std::ranges::contains(only, w.name); });
    return workloads;
  }

  /// Each workload has a fresh context, so that its first call and its scratch are its own.
  Json measure(const Workload& workload) const {
    Context cpu(context);
    const Job job = prepare(cpu, workload, precision);
    const double per_layer_ms = 1e3 / static_cast<double>(workload.layers);
    const double first_ms = seconds_of(job.call) * per_layer_ms;
    const double ms = best_seconds_of(job.call, budget) * per_layer_ms;
    Json row = {{"name", workload.name},
                {"ms", ms},
                {"first_ms", first_ms},
                {"scratch_mb", static_cast<double>(cpu.scratch_bytes()) / 1e6},
                {"implementation", cpu.implementation()}};
    if (workload.kind == Workload::kAngles) return row;

    // The limit is arithmetic at the peak, reading the cache or a pass in place: whichever takes longest.
    Context probe(context);
    const Index queries = workload.kind == Workload::kDecode ? workload.new_tokens : workload.tokens;
    const Index rows = queries * workload.heads / workload.kv_heads;
    double limit = 0;
    if (workload.kind == Workload::kRotate) {
      limit = seconds_to_negate(probe, static_cast<Index>(job.bytes));
    } else {
      row["peak_gflops"] = peak_operations(probe, rows, precision) / 1e9;
      limit = job.operations / 1e9 / row["peak_gflops"].get<double>();
    }
    if (workload.kind == Workload::kDecode) {
      row["cache_over_contents"] = job.cache_ratio;
      row["peak_gb_per_s"] = peak_bandwidth(probe) / 1e9;
      limit = std::max(limit, job.bytes / 1e9 / row["peak_gb_per_s"].get<double>());
    }
    row["limit_ms"] = limit * 1e3;
    row["share_of_peak"] = limit * 1e3 / ms;
    return row;
  }

  void print_simulation(const std::vector<Workload>& workloads) const {
    Json rows = Json::array();
    if (!json) fmt::print("{:<20}{:>8}{:>21}\n", "workload", "tasks", "simulated speed-up");
    for (const Workload& workload : workloads) {
      const Balance balance = simulate(workload, precision, context);
      rows.push_back(
          {{"name", workload.name}, {"tasks", balance.tasks}, {"simulated_speed_up", balance.speed_up}});
      if (!json)
        fmt::print("{:<20}{:>8}{:>21.1f}\n", printable(workload.name), balance.tasks, balance.speed_up);
    }
    if (json) fmt::print("{}\n", to_text(rows));
  }

  void run() const {
    if (avx2) cap_to_avx2();
    const std::vector<Workload> workloads = chosen();
    if (simulated) return print_simulation(workloads);
    if (!json) {
      fmt::print("{:<20}{:>10}{:>10}{:>9}{:>12}  implementation\n", "workload", "ms", "first ms", "of peak",
                 "scratch MB");
    }
    Json rows = Json::array();
    for (const Workload& workload : workloads) {
      const Json& row = rows.emplace_back(measure(workload));
      if (json) continue;
      const std::string share = row.contains("share_of_peak")
                                    ? fmt::format("{:.0f}%", 100 * row["share_of_peak"].get<double>())
                                    : "";
      fmt::print("{:<20}{:>10.3f}{:>10.3f}{:>9}{:>12.1f}  {}\n", printable(workload.name),
                 row["ms"].get<double>(), row["first_ms"].get<double>(), share,
                 row["scratch_mb"].get<double>(), row["implementation"].get<std::string>());
      flush_output();
    }
    if (json) fmt::print("{}\n", to_text(rows));
  }
};

}  // namespace

void add_bench(CLI::App& program) {
  add_command<Bench>(program, "bench", "Time attention, decode and rotation against this machine's limits");
}

}  // namespace polyrope::cli
