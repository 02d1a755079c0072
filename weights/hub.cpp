// From the name of a model on the Hugging Face Hub to a file on this machine.

#include <dren/data/io/download.h>
#include <dren/data/io/files.h>
#include <dren/data/io/sha256.h>
#include <dren/weights/formats.h>
#include <dren/weights/pretrained.h>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace dren {
namespace {

namespace fs = std::filesystem;

struct HubModel {
  std::string_view id;
  std::string_view sha256;  ///< Of its model.safetensors; empty unless pinned.
  std::string_view commit;  ///< One that has that file, for when the main branch has moved on.
  int64_t size = 0;

  bool pinned() const { return !sha256.empty(); }
};

constexpr auto pinned_models = std::to_array<HubModel>({
    {"timm/resnet18.tv_in1k", "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
     "bbd144b3e5565108aad885f145491d11bc6ce807", 46'807'446},
    {"timm/resnet34.tv_in1k", "0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235",
     "1b7b21cca82ff974d341713f777bf740c2db38c4", 87'278'522},
    {"timm/resnet50.tv_in1k", "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
     "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa", 102'469'840},
    {"timm/resnet18.a1_in1k", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
     "491b427b45c94c7fb0e78b5474cc919aff584bbf", 46'807'446},
    {"timm/resnet50.a1_in1k", "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
     "767268603ca0cb0bfe326fa87277f19c419566ef", 102'469'840},
    {"timm/vit_small_patch14_reg4_dinov2.lvd142m", "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",
     "c04b5193082a8d5b0c4856c7937384a48136c5de", 88'245'200},
    {"facebook/dinov2-small", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
     "ed25f3a31f01632728cabb09d1542f84ab7b0056", 88'249'960},
    {"facebook/dinov2-base", "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
     "f9e44c814b77203eaa57a6bdbbd535f21ede1415", 346'345'912},
});

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// "owner/name", unless it looks like a mistyped path, which should not be sent to a server.
bool is_hub_id(const std::string& source) {
  const fs::path path = source;
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '/';
  };
  const auto has_extension = [&](const char* extension) { return path.extension() == extension; };
  std::error_code ignored;
  return std::ranges::all_of(source, allowed) && std::ranges::count(source, '/') == 1 && path.is_relative() &&
         path.has_filename() && source[0] != '.' && source.find("/.") == std::string::npos &&
         std::ranges::none_of(std::array{".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar"}, has_extension) &&
         !fs::exists(path.parent_path(), ignored);
}

/// The value of the first of these variables that has one.
std::string first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment(name); !value.empty()) return value;
  }
  return "";
}

bool offline() {
  std::string value = first_set({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  for (char& c : value) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// Where Hugging Face's own libraries would have put the file.
fs::path in_hugging_face_cache(const HubModel& model, std::string_view file_name) {
  const fs::path home = environment("HF_HOME");
  std::string hub = first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (hub.empty()) hub = (home.empty() ? user_cache_folder() / "huggingface" : home) / "hub";
  if (hub == "~" || hub.starts_with("~/")) hub.replace(0, 1, environment("HOME"));
  const fs::path folder = hub / fs::path("models--" + std::string(model.id).replace(model.id.find('/'), 1, "--"));
  // A large file is stored under its hash, whichever revision was asked for.
  if (model.pinned() && is_file(folder / "blobs" / model.sha256)) return folder / "blobs" / model.sha256;
  if (!is_file(folder / "refs/main")) return {};
  return folder / "snapshots" / read_file(folder / "refs/main", 40) / file_name;
}

fs::path in_own_cache(const HubModel& model, std::string_view file_name) {
  return user_cache_folder() / "dren/weights" / text(model.id, fs::path(file_name).extension().string());
}

void require_checkpoint(const fs::path& file) { weights::list_checkpoint(read_file(file)); }

enum class Copy { absent, sound, damaged };

/// Only a wrong hash or structure is damage. A file that cannot be read at all, as when memory runs out, throws.
Copy check_copy(const fs::path& file, const HubModel& model, const Progress& progress) {
  if (!is_file(file)) return Copy::absent;
  const std::string bytes = model.pinned() ? "" : read_file(file);
  const std::string hash = model.pinned() ? hex(sha256_of_file(file)) : "";
  try {
    require(hash == model.sha256, "its SHA-256 is not the pinned one");
    if (!model.pinned()) weights::list_checkpoint(bytes);
    return Copy::sound;
  } catch (const InputError& error) {
    progress.note("not using ", file.string(), ": ", error.what());
    return Copy::damaged;
  }
}

std::string url_of(const HubModel& model, std::string_view revision, std::string_view file_name) {
  std::string endpoint = environment("HF_ENDPOINT");
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (endpoint.ends_with('/')) endpoint.pop_back();
  return text(endpoint, '/', model.id, "/resolve/", revision, '/', file_name);
}

/// The configuration may name a variant that the tensors do not show. Not every model has one.
void download_config(const HubModel& model, const fs::path& file, const Progress& progress) {
  fs::remove(weights::config_path(file));
  try {
    download({.url = url_of(model, "main", "config.json"), .resume = false}, weights::config_path(file), progress);
  } catch (const NotServed&) {
    return;
  }
}

fs::path download_from_hub(const HubModel& model, std::string_view file_name, const Progress& progress) {
  fs::path file = in_own_cache(model, file_name);
  const auto download_revision = [&](std::string_view revision) {
    const std::string url = url_of(model, revision, file_name);
    progress.note("downloading ", url, " to ", file.string());
    // Without a hash, nothing would notice the start of one version joined to the end of the next.
    download({url, std::string(model.sha256), model.size, require_checkpoint, model.pinned()}, file, progress);
  };
  if (!model.pinned()) download_config(model, file, progress);
  try {
    download_revision("main");
  } catch (const WrongFile& error) {
    if (!model.pinned()) throw;
    try {
      download_revision(model.commit);
    } catch (const NotServed&) {
      throw Error(error.what());
    }
  }
  return file;
}

fs::path obtain(const HubModel& model, const Progress& progress) {
  const auto names = std::span(weights::hub_file_names).first(model.pinned() ? 1 : 2);
  for (const std::string_view name : names) {
    fs::path own = in_own_cache(model, name), theirs = in_hugging_face_cache(model, name);
    const Copy own_copy = check_copy(own, model, progress);
    if (own_copy == Copy::sound) return own;
    if (own_copy == Copy::damaged) fs::remove(own);
    // A cache that several users share may hold files that this one cannot read.
    if (access(theirs.c_str(), R_OK) == 0 && check_copy(theirs, model, progress) == Copy::sound) return theirs;
  }
  constexpr const char* advice = "; a file of weights can be given instead, with --weights";
  require(!offline(), model.id,
          ": there is no copy on this machine, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids a download", advice);

  std::string first_refusal;
  for (const std::string_view name : names) {
    try {
      return download_from_hub(model, name, progress);
    } catch (const NotServed& error) {
      if (first_refusal.empty()) first_refusal = error.what();
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      throw Error(text(error.what(), advice));
    }
  }
  require(model.pinned(), model.id, ": there is no such file, nor such a public model (", first_refusal, ")");
  throw Error(first_refusal + advice);
}

}  // namespace

fs::path find_weights(const std::string& source, const Progress& progress) {
  const auto pinned = std::ranges::find(pinned_models, source, &HubModel::id);
  if (pinned != pinned_models.end()) return obtain(*pinned, progress);
  if (is_hub_id(source)) return obtain({source}, progress);
  for (const std::string_view name : weights::hub_file_names) {
    if (is_file(fs::path(source) / name)) return fs::path(source) / name;
  }
  read_file(source, 0);  // Says why, if it cannot be read.
  return source;
}

}  // namespace dren
