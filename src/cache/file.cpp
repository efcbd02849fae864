// The cache file, whose fields docs/cache.md lists. Tokens are plain rows there, whatever the CPU's panels
// are, and only live ones are written.
#include "cache/file.h"

#include <cstring>
#include <limits>
#include <string>
#include <utility>

#include "base/require.h"
#include "cache/positions.h"
#include "polyrope/atomic_file.h"

namespace polyrope {
namespace {

constexpr std::string_view kSignature = "POLYROPE KVCACHE";
constexpr Index kFormatVersion = 2;
constexpr Index kAnyIndex = std::numeric_limits<Index>::max();
constexpr Index kWord = 8;

/// Gathers scattered pieces of a page into the file, or scatters them back.
template <class Stream>
class PieceCopier {
 public:
  explicit PieceCopier(Stream& stream) : stream_(stream) {}

  /// Copies one head's share of a run: keys and values as [token, channel], and for int8 their ranges.
  void copy_head(const Run& run, Index head) {
    const kernels::Panels keys = run.page->keys(head);
    channel_offsets_.resize(keys.depth);
    for (Index channel = 0; channel < keys.depth; ++channel)
      channel_offsets_[channel] = keys.row_offset(channel);
    copy_tokens(keys, run.page_offsets, &kernels::Panels::column_offset);
    if (run.page->quantized()) copy(std::span(keys.quantizations(), keys.depth));

    const kernels::Panels values = run.page->values(head);
    if (!values.data) return;
    channel_offsets_.resize(values.width);
    for (Index channel = 0; channel < values.width; ++channel)
      channel_offsets_[channel] = values.column_offset(channel);
    copy_tokens(values, run.page_offsets, &kernels::Panels::row_offset);
    if (run.page->quantized())
      copy(std::span(values.quantizations() + run.page_offsets.begin, run.page_offsets.size()));
  }

 private:
  static constexpr bool kWriting = std::is_same_v<Stream, SealedWriter>;
  using ByteOffset = Index (kernels::Panels::*)(Index) const;

  template <class T>
  void copy(std::span<T> values) {
    if constexpr (kWriting) {
      stream_.write(values);
    } else {
      stream_.read(values);
    }
  }

  void copy_tokens(const kernels::Panels& panels, Span page_offsets, ByteOffset byte_offset) {
    if (panels.type == Type::kF32) return copy_tokens_of<4>(panels, page_offsets, byte_offset);
    if (size_of(panels.type) == 2) return copy_tokens_of<2>(panels, page_offsets, byte_offset);
    copy_tokens_of<1>(panels, page_offsets, byte_offset);
  }

  template <Index kSize>
  void copy_tokens_of(const kernels::Panels& panels, Span page_offsets, ByteOffset byte_offset) {
    plain_.resize(page_offsets.size() * std::ssize(channel_offsets_) * kSize);
    if (!kWriting) copy(std::span(plain_));
    std::byte* plain = plain_.data();
    for (Index offset = page_offsets.begin; offset < page_offsets.end; ++offset) {
      std::byte* token = panels.data + (panels.*byte_offset)(offset);
      for (const Index channel : channel_offsets_) {
        std::memcpy(kWriting ? plain : token + channel, kWriting ? token + channel : plain, kSize);
        plain += kSize;
      }
    }
    if (kWriting) copy(std::span(plain_));
  }

  Stream& stream_;
  std::vector<Index> channel_offsets_;
  std::vector<std::byte> plain_;
};

template <class Matrix>
auto numbers_of(Matrix&& matrix) {
  return std::span(matrix.data(), matrix.size());
}

void write_table(SealedWriter& out, const RotaryTable& table) {
  out.integer(std::ssize(table.pairs));
  for (const ChannelPair pair : table.pairs) {
    out.integer(pair.first);
    out.integer(pair.second);
  }
  out.integer(table.frequencies.cols());
  out.write(numbers_of(table.frequencies));
  for (const double value :
       {table.gain, table.query_gain.beta, table.query_gain.period, table.query_gain.offset}) {
    out.real(value);
  }
}

std::shared_ptr<RotaryTable> read_table(SealedReader& in, Index head_dim, Index axes) {
  auto table = std::make_shared<RotaryTable>();
  table->head_dim = static_cast<int>(head_dim);
  table->pairs.resize(in.integer("the number of pairs", 0, head_dim / 2));
  const auto channel = [&] { return static_cast<int>(in.integer("a channel", 0, head_dim - 1)); };
  for (ChannelPair& pair : table->pairs) pair = {channel(), channel()};
  table->frequencies.resize(axes, in.count("the number of frequencies", axes * kWord));
  in.read(numbers_of(table->frequencies));
  table->gain = in.real();
  table->query_gain = {in.real(), in.real(), in.real()};
  table->validate();
  return table;
}

/// A run has no centres, those of the run before it, or its own, which follow.
enum CentresMark { kNoCentres, kSameCentres, kOwnCentres };

void write_centres(SealedWriter& out, const Centres* centres, const Centres* before) {
  if (!centres || centres == before) return out.integer(centres ? kSameCentres : kNoCentres);
  out.integer(kOwnCentres);
  for (const HeadCentre& centre : *centres) {
    out.write(std::span(&centre.reach, 1));
    if (out.flag(centre.data() != nullptr)) out.write(std::span(centre.channels));
  }
}

std::shared_ptr<const Centres> read_centres(SealedReader& in, const Runs& before,
                                            const CacheOptions& options) {
  const Index mark = in.integer("the mark of centres", kNoCentres, kOwnCentres);
  if (mark != kOwnCentres) return mark == kSameCentres && !before.empty() ? before.back().centres : nullptr;
  const auto centres = std::make_shared<Centres>(options.heads);
  for (HeadCentre& centre : *centres) {
    in.read(std::span(&centre.reach, 1));
    centre.channels.resize(in.integer("the mark of a centred head", 0, 1) * options.head_dim);
    in.read(std::span(centre.channels));
    require(centre.reach >= kLeastReach &&
                std::ranges::all_of(centre.channels, [](float x) { return std::isfinite(x); }),
            "it is damaged: a centre or its reach is impossible");
  }
  return centres;
}

void write_layer(SealedWriter& out, const Layer& layer, const CacheOptions& options) {
  out.integer(std::ssize(layer.runs));
  if (layer.runs.empty()) return;
  write_table(out, *layer.table);
  PieceCopier copier(out);
  const Centres* centres = nullptr;
  for_each_page(std::span(layer.runs), [&](std::span<const Run> runs) {
    for (const Run& run : runs) {
      out.flag(&run == &runs.front());
      out.flag(run.page->quantized());
      write_centres(out, run.centres.get(), std::exchange(centres, run.centres.get()));
      out.integer(run.page_offsets.begin);
      out.integer(run.page_offsets.end);
      if (out.flag(run.shift != nullptr)) out.write(numbers_of(*run.shift));
      for (Index head = 0; head < options.heads; ++head) copier.copy_head(run, head);
    }
  });
}

Layer read_layer(SealedReader& in, const CacheOptions& options, Index axes, Index version) {
  Layer layer;
  const Index runs = in.count("the number of runs", kWord);
  if (runs > 0) layer.table = read_table(in, options.head_dim, axes);
  PieceCopier copier(in);
  for (Index index = 0; index < runs; ++index) {
    const bool new_page = in.integer("the mark of a new page", index == 0 ? 1 : 0, 1) == 1;
    const bool quantized =
        in.integer("the mark of an int8 page", 0, options.type == Type::kInt8 ? 1 : 0) == 1;
    // A page takes far more memory than an empty run takes of the file, so check before allocating one.
    require(in.bytes_left() >= options.heads * (options.head_dim + (options.latent ? 0 : options.value_dim)),
            "it is damaged: its contents run past its end");
    Run run;
    run.page = new_page ? std::make_shared<Page>(options, quantized ? Type::kInt8 : Page::open_type(options))
                        : layer.runs.back().page;
    if (version >= 2) run.centres = read_centres(in, layer.runs, options);
    run.page_offsets.begin =
        in.integer("a run's first offset", new_page ? 0 : layer.runs.back().page_offsets.end, kBlockKeys - 1);
    run.page_offsets.end = in.integer("a run's end", run.page_offsets.begin + 1, kBlockKeys);
    if (in.integer("the mark of a shift", 0, 1) == 1) {
      const auto shift = std::make_shared<Eigen::RowVectorXd>(axes);
      in.read(numbers_of(*shift));
      require(shift->allFinite(), "it is damaged: a shift is not finite");
      run.shift = shift;
    }
    for (Index head = 0; head < options.heads; ++head) copier.copy_head(run, head);
    layer.runs.push_back(std::move(run));
  }
  return layer;
}

void write_state(SealedWriter& out, const KvCache::State& cache) {
  const CacheOptions& options = cache.options;
  out.integer(kFormatVersion);
  out.text(cache.sequence.convention().to_json());
  for (const Index value : {options.layers, options.heads, options.head_dim, options.value_dim,
                            static_cast<Index>(options.type), Index{options.latent}, options.token_limit}) {
    out.integer(value);
  }
  out.integer(cache.sequence.tokens());
  out.write(numbers_of(cache.sequence.coordinates()));
  out.write(cache.sequence.cursors());
  out.real(cache.sequence.cursor());
  out.integer(cache.first_edited);
  CachedSequence::write_provenance(out, cache.sequence);
  for (const Layer& layer : cache.layers) write_layer(out, layer, options);
}

std::unique_ptr<KvCache::State> read_state(SealedReader& in, const Convention* expected) {
  const Index version = in.version(kFormatVersion);
  const Convention stored = Convention::from_json(in.text("the convention's length"));
  const Convention& convention = expected ? *expected : stored;
  require(
      stored.fingerprint() == convention.fingerprint(),
      "it was filled under another convention: its '{}' places or rotates tokens differently from this '{}'",
      stored.name, convention.name);

  const auto size = [&](std::string_view what) { return in.integer(what, 1, kAnyIndex); };
  const CacheOptions options{
      .layers = size("layers"),
      .heads = size("heads"),
      .head_dim = size("head_dim"),
      .value_dim = size("value_dim"),
      .type = static_cast<Type>(in.integer("the type", 0, static_cast<Index>(Type::kInt8))),
      .latent = in.integer("the mark of a latent cache", 0, 1) == 1,
      .token_limit = size("token_limit")};
  auto cache = std::make_unique<KvCache::State>(convention, options);

  const Index axes = cache->sequence.coordinates().cols();
  Coordinates coordinates(in.count("the number of tokens", (axes + 1) * kWord), axes);
  std::vector<double> cursors(coordinates.rows());
  in.read(numbers_of(coordinates));
  in.read(std::span(cursors));
  cache->sequence.append(coordinates, cursors);
  CachedSequence::restore_cursor(cache->sequence, in.real());
  cache->first_edited = in.integer("the first edited slot", 0, kAnyIndex);
  if (version == 1) CachedSequence::infer_provenance(cache->sequence);
  if (version >= 2) CachedSequence::read_provenance(in, cache->sequence);
  note_edit(*cache);

  for (Layer& layer : cache->layers) {
    layer = read_layer(in, options, axes, version);
    require(count_tokens(layer.runs) <= coordinates.rows(),
            "it is damaged: a layer has more tokens than positions");
  }
  return cache;
}

std::unique_ptr<KvCache::State> load_cache(const std::filesystem::path& file,
                                           const Convention* expected) try {
  SealedReader in(file, kSignature, "a polyrope cache");
  std::unique_ptr<KvCache::State> state = read_state(in, expected);
  in.require_end();
  return state;
} catch (const Error& error) {
  fail("cannot load the cache {}: {}", file.string(), error.what());
}

}  // namespace

void write_cache(SealedWriter& out, const KvCache& cache) { write_state(out, KvCache::State::of(cache)); }

KvCache read_cache(SealedReader& in, const Convention& convention) {
  return KvCache::State::wrap(read_state(in, &convention));
}

void KvCache::save(const std::filesystem::path& file) const {
  write_atomically(file, [&](std::ostream& stream) {
    SealedWriter out(stream, kSignature);
    write_state(out, *state_);
    out.seal();
  });
}

KvCache KvCache::load(const std::filesystem::path& file, const Convention& convention) {
  return KvCache(load_cache(file, &convention));
}

KvCache KvCache::load(const std::filesystem::path& file) { return KvCache(load_cache(file, nullptr)); }

}  // namespace polyrope
