#pragma once

// Where the method meets the report: a run, or newly placed samples, as a page to explore.

#include <dren/apps/report/report.h>
#include <dren/nn/dren/run/folder.h>

namespace dren {

struct PageOptions {
  std::filesystem::path folder;      ///< Where the page will lie. Without it the page cannot find the originals.
  std::vector<std::string> columns;  ///< --show-column.
  Report::Retraining retraining;
};

/// Throws InputError unless `data` has the columns to show.
void check_columns(const Dataset& data, const PageOptions& options);

/// It borrows the run's features and thumbnails.
Report report_of(const Run& run, bool pictures = true, const PageOptions& options = {});

/// The items of `data` among the model's training points. It borrows any features and thumbnails of `predictions`.
Report report_of(const Model& model, const Dataset& data, const Predictions& predictions,
                 const PageOptions& options = {});

/// Has train_into() write report.html and map.svg too.
RunFolderOptions with_pages(bool overwrite = false, bool pictures = true, const PageOptions& options = {});

/// The closing lines of a run: which file is for what, and what each gives away.
std::string guide_to_files(const std::filesystem::path& folder, bool is_table, bool pictures,
                           const PageOptions& options = {});

/// Whether `bytes` are a page of new samples or, by its header, a table that `embed` wrote.
bool is_output_of_embed(std::string_view bytes);

}  // namespace dren
