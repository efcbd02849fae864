#include <gtest/gtest.h>
#include <malloc.h>
#include <sched.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "polyrope/context.h"
#include "runtime/cpu_quota.h"
#include "runtime/executors.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

TEST(Executors, RunEachTaskOnceAndNeverLendAThreadNumberTwice) {
  for (const auto& executor : {tbb_executor(2), tbb_executor(5), openmp_executor(3)}) {
    std::vector<std::atomic<int>> busy(executor->threads());
    for (int round = 0; round < 300; ++round) {
      if (round % 100 == 99) stop_idle_threads();
      std::vector<std::atomic<int>> calls(round % 37);
      executor->run(std::ssize(calls), [&](int thread, Index index) {
        EXPECT_EQ(busy.at(thread)++, 0);
        ++calls[index];
        --busy[thread];
      });
      for (const std::atomic<int>& count : calls) ASSERT_EQ(count, 1);
    }
  }
}

TEST(Pauses, ComeBetweenTasksOnTheCallersThreadAndMayUseAnotherContext) {
  for (const int threads : {1, 3}) {
    Context cpu({.threads = threads}), other({.threads = 2});
    std::vector<std::atomic<int>> calls(50);
    std::atomic<int> busy = 0, nested = 0;
    cpu.pause_every({}, [&, caller = std::this_thread::get_id()] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      EXPECT_EQ(busy, 0);
      other.for_each(2, [&](Index) { ++nested; });
    });
    const auto task = [&](Index index) {
      ++busy;
      ++calls[index];
      --busy;
    };
    cpu.for_each(50, task);
    cpu.pause_every(std::chrono::hours(1), [&] { ++nested; });
    cpu.for_each(50, task);
    EXPECT_EQ(nested, 100);
    for (const std::atomic<int>& count : calls) ASSERT_EQ(count, 2);
  }
}

TEST(TeamExecutor, RunsEachOperationOnceWhetherThreadsComeTogetherOrLate) {
  constexpr int kOperations = 200;
  const auto team = std::make_shared<TeamExecutor>(4);
  Context cpu({.executor = team});
  std::atomic<Index> sum = 0;
  std::atomic<int> done = 0;
  int before = 0;
  const auto host_thread = [&](int thread, int threads) {
    for (int operation = 0; operation < kOperations; ++operation) {
      team->enter(thread, threads, [&] {
        cpu.for_each(10, [&](Index index) { sum += index; });
        ++done;
      });
      EXPECT_GT(done, before + operation);
    }
  };
  // With no barrier, and then one after the other.
  for (const int threads : {4, 1, 3}) {
    std::vector<std::jthread> host;
    host.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) host.emplace_back(host_thread, thread, threads);
    host.clear();
    before += kOperations;
  }
  for (const int thread : {1, 0}) host_thread(thread, 2);
  EXPECT_EQ(done, 4 * kOperations);
  EXPECT_EQ(sum, 45 * done);
  EXPECT_THAT([&] { team->enter(4, 5, [] {}); }, Refuses("thread 4 of 5"));
}

TEST(TeamExecutor, SharesTasksAndLetsEveryThreadGoAfterAFailure) {
  const auto team = std::make_shared<TeamExecutor>(2);
  Context cpu({.executor = team});
  std::atomic<int> inside = 0, failures = 0;
  const auto host_thread = [&](int thread) {
    try {
      team->enter(thread, 2, [&] {
        cpu.for_each(2, [&](Index) {
          for (++inside; inside < 2;) std::this_thread::yield();
          throw Error("on purpose");
        });
      });
    } catch (const Error&) {
      ++failures;
    }
  };
  std::thread other(host_thread, 1);
  host_thread(0);
  other.join();
  EXPECT_EQ(failures, 1);
}

TEST(Executors, EndACallWithoutAThreadThatIsHeldUpElsewhere) {
  const int cores = thread_count(0);
  if (cores < 2) GTEST_SKIP() << "there is no second thread";
  // Every worker gets stuck in a task of another executor, which also shows that workers do join.
  std::atomic<int> stuck = 0;
  std::atomic<bool> released = false;
  const std::jthread other([&] {
    tbb_executor(cores)->run(cores, [&](int, Index) {
      ++stuck;
      released.wait(false);
    });
  });
  while (stuck < cores) std::this_thread::yield();
  std::atomic<Index> sum = 0;
  Context cpu;
  cpu.for_each(100, [&](Index index) { sum += index; });
  released = true;
  released.notify_all();
  EXPECT_EQ(sum, 4950);
}

TEST(Executors, LeaveNoHelperWaitingOnceTheyAreGone) {
  const auto bytes_in_use = [] {
    stop_idle_threads();
    return static_cast<double>(mallinfo2().uordblks);
  };
  const auto use_many = [] {
    for (int round = 0; round < 2000; ++round) tbb_executor(2)->run(2, [](int, Index) {});
  };
  use_many();
  const double before = bytes_in_use();
  use_many();
  EXPECT_LT(bytes_in_use() - before, 100'000);
}

/// Runs the tasks backwards, under each thread number in turn.
struct HostPool : Executor {
  int threads() const override { return 3; }
  void run(Index count, const Task& task) override {
    for (Index index = count - 1; index >= 0; --index, ++tasks) task(static_cast<int>(index % 3), index);
  }

  Index tasks = 0;
};

TEST(Context, RunsOnAHostsExecutorAndRethrowsWhatATaskThrew) {
  const auto pool = std::make_shared<HostPool>();
  Context cpu({.executor = pool});
  EXPECT_EQ(cpu.threads(), 3);
  std::vector<Index> done;
  const auto task = [&](Index index) {
    if (index == 2) throw Error("task 2");
    done.push_back(index);
  };
  EXPECT_THAT([&] { cpu.for_each(5, task); }, Refuses("task 2"));
  EXPECT_EQ(done, (std::vector<Index>{4, 3}));
  EXPECT_EQ(pool->tasks, 5);
  EXPECT_THAT([&] { Context({.threads = 2, .executor = pool}); }, Refuses("executor"));
  EXPECT_THAT([] { Context({.threads = -1}); }, Refuses("threads is -1"));
}

TEST(Context, TakesAThreadForEachCoreOfTheAffinityMask) {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) GTEST_SKIP() << "OMP_NUM_THREADS decides";
  cpu_set_t all, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  EXPECT_EQ(Context().threads(), std::min<double>(CPU_COUNT(&all), std::ceil(cpu_quota("/"))));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(Context().threads(), 1);
  sched_setaffinity(0, sizeof all, &all);
}

double quota_with(const std::map<std::string, std::string>& files) {
  const ScratchFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, text);
  }
  return cpu_quota(root.path());
}

TEST(CpuQuota, IsTheLeastOfAControlGroupAndItsAncestors) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}}), 1.5);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pods/one\n"},
                        {"sys/fs/cgroup/pods/cpu.max", "200000 100000\n"},
                        {"sys/fs/cgroup/pods/one/cpu.max", "max 100000\n"}}),
            2);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            0.5);
}

TEST(CpuQuota, IsInfiniteWithoutALimit) {
  EXPECT_EQ(quota_with({}), HUGE_VAL);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "1:cpu:/\n0::/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            HUGE_VAL);
}

}  // namespace
}  // namespace polyrope::testing
