// A question about a video whose keys are too many for one machine. Each MPI rank holds a share of them and
// attends over that alone. Only outputs travel, and their log-sum-exps say how much each share weighs.
//
//     mpirun -n 2 sharded_video OUT.safetensors

#include <mpi.h>
#include <polyrope/attention.h>
#include <polyrope/safetensors.h>
#include <polyrope/sequence.h>

#include <iostream>
#include <random>
#include <vector>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

namespace {

constexpr int kHeads = 4, kKeyHeads = 2, kHeadDim = 128, kQuestion = 12;
constexpr pr::Grid kVideo{.rows = 4, .columns = 6, .steps = 300};
constexpr pr::Shape kAnswer{kQuestion, kHeads, kHeadDim};

/// Stands in for a model's projection. A token's numbers depend on its slot, and not on who computes them.
Matrix project(pr::Span slots, int heads, unsigned projection) {
  Matrix rows(slots.size(), heads * kHeadDim);
  for (pr::Index slot = slots.begin; slot < slots.end; ++slot) {
    std::seed_seq seeds{projection, static_cast<unsigned>(slot)};
    std::minstd_rand random(seeds);
    for (float& x : rows.row(slot - slots.begin)) x = std::uniform_real_distribution<float>(-3, 3)(random);
  }
  return rows;
}

/// Each rank's numbers, one rank after another, on rank 0.
std::vector<float> gather(const std::vector<float>& mine, int rank, int ranks) {
  std::vector<float> all(rank == 0 ? ranks * mine.size() : 0);
  const int count = static_cast<int>(mine.size());
  MPI_Gather(mine.data(), count, MPI_FLOAT, all.data(), count, MPI_FLOAT, 0, MPI_COMM_WORLD);
  return all;
}

void answer(const char* file, int rank, int ranks) {
  // Coordinates are cheap, so every rank places the whole prompt.
  const auto convention = pr::Convention::load("qwen2.5-vl");
  pr::Sequence prompt(convention);
  const pr::Span video = prompt.add(pr::video(kVideo, 1.0));
  const pr::Span question = prompt.add(pr::text(kQuestion));
  // All shares give one length, in case the scaling depends on it.
  const auto angles_of = [&](pr::Span slots) {
    return convention.angles(prompt.coordinates().middleRows(slots.begin, slots.size()),
                             {.length = prompt.cursor()});
  };

  // The question sees the whole video. Its own keys go to the last rank, which alone needs a mask.
  const bool last = rank + 1 == ranks;
  const pr::Span share{video.size() * rank / ranks, last ? question.end : video.size() * (rank + 1) / ranks};
  const Matrix q = project(question, kHeads, 0);
  const Matrix k = project(share, kKeyHeads, 1), v = project(share, kKeyHeads, 2);
  const pr::Angles query_angles = angles_of(question);

  pr::Context cpu;
  std::vector<float> out(q.size()), log_sum_exp(kQuestion * kHeads);
  pr::attend(cpu, {{q, kHeads}, {k, kKeyHeads}, {v, kKeyHeads}}, angles_of(share), {out.data(), kAnswer},
             {.mask = last ? pr::Mask::causal() : pr::Mask::none(),
              .log_sum_exp = log_sum_exp,
              .query_angles = &query_angles});

  const std::vector<float> outs = gather(out, rank, ranks), sums = gather(log_sum_exp, rank, ranks);
  if (rank != 0) return;
  std::vector<pr::Partial> parts(ranks);
  for (int part = 0; part < ranks; ++part) {
    parts[part] = {{&outs[part * out.size()], kAnswer},
                   {&sums[part * log_sum_exp.size()], log_sum_exp.size()}};
  }
  const pr::View merged(out.data(), kAnswer);
  pr::merge(cpu, parts, merged);
  pr::write_safetensors(file, {{"out", pr::stored(merged)}});
  std::cout << "rank 0 of " << ranks << " held " << share.size() << " of " << prompt.tokens() << " keys\n";
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0, rank = 0, ranks = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);  // polyrope's threads never call MPI
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    if (argc != 2) throw std::invalid_argument("usage: mpirun -n RANKS sharded_video OUT.safetensors");
    answer(argv[1], rank, ranks);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);  // or the other ranks would wait for this one
  }
  MPI_Finalize();
}
