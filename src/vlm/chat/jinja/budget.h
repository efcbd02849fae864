#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace polyrope::vlm::jinja {

/// What one rendering may use. A template comes with a checkpoint, so it is not trusted to end.
struct Limits {
  std::int64_t steps = 20'000'000;
  std::int64_t memory_bytes = std::int64_t{256} << 20;
};

/// Holds this thread to the limits for as long as it lives. With no Budget, nothing is counted.
class Budget {
 public:
  /// Copying or comparing this many characters counts as one step.
  static constexpr std::int64_t kCharactersPerStep = 64;

  explicit Budget(const Limits& limits);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  /// These throw Unsupported past a limit.
  static void step() { scan(kCharactersPerStep); }
  static void scan(std::size_t characters);
  static void allocate(std::size_t bytes);
  static void release(std::size_t bytes) noexcept;

 private:
  Limits limits_;
  std::int64_t characters_ = 0;
  std::int64_t bytes_ = 0;
};

/// The allocator of every string, list and dict, so that no filter has to bound its own result.
template <class T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <class Other>
  Metered(const Metered<Other>&) {}  // NOLINT(google-explicit-constructor): containers convert allocators

  T* allocate(std::size_t count) {
    Budget::allocate(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* items, std::size_t count) noexcept {
    Budget::release(count * sizeof(T));
    std::allocator<T>().deallocate(items, count);
  }
  bool operator==(const Metered&) const = default;
};

/// Counts one level of recursion for as long as it lives, and refuses one past `limit`.
class Nesting {
 public:
  Nesting(int& depth, int limit);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

void require_depth(int depth, int limit);

}  // namespace polyrope::vlm::jinja
