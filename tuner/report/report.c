/* A journal as one HTML page that needs no script and no other file. */
#include "ir/file.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/report/chart.h"
#include "tuner/report/history.h"
#include "tuner/report/roofs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHOICES_SHOWN = 10, VALUES_SHOWN = 5, FAILURES_SHOWN = 15 };

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1b1f24;--faint:#636c76;--rule:#d8dee4;--panel:#f4f6f8;--paper:#fff;"
    "--blue:#2b6cb0;--orange:#d9480f}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6e9ec;--faint:#9aa4af;--rule:#39414a;--panel:#1d2329;"
    "--paper:#12161a;--blue:#6aa9e9;--orange:#ff922b}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:62rem;"
    "margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\n"
    "h2{border-bottom:2px solid var(--rule);margin-top:2.5rem}h3{margin:2rem 0 .3rem}p{color:var(--faint);margin:.3rem "
    "0}\n"
    "table{border-collapse:collapse;width:100%}th{color:var(--faint);font-weight:500}\n"
    "td,th{text-align:left;vertical-align:top;padding:.3rem .8rem .3rem 0;border-bottom:1px solid var(--rule)}\n"
    ".tight{white-space:nowrap}small{color:var(--faint)}\n"
    "pre{background:var(--panel);padding:.7rem;overflow:auto;font-size:13px;margin:.3rem 0}\n"
    ".figures{display:flex;flex-wrap:wrap;gap:.5rem 2.5rem;margin:1rem 0}.figures b{display:block;font-size:1.6rem}\n"
    "svg{width:100%}svg text{fill:var(--faint);font-size:13px}\n"
    "svg .label{fill:var(--ink);paint-order:stroke;stroke:var(--paper);stroke-width:4px}\n"
    ".grid{stroke:var(--rule)}.line{fill:none;stroke-width:2}.dots{stroke-width:5;stroke-linecap:round}\n"
    ".cells{stroke-width:3;stroke-linecap:square;shape-rendering:crispEdges}\n"
    ".ok{stroke:var(--blue);color:var(--blue)}.best{stroke:var(--orange);color:var(--orange)}\n"
    ".slow,.baseline{stroke:var(--faint)}.line.baseline{stroke-dasharray:6 5}.big{stroke-width:13}\n";

/* The summary's value at one key, or at a key within it. It may be missing, or of any kind. */
static const char *summary_field(const History *history, const char *key, const char *inner) {
  const Yaml *node = yaml_get(history->summary, key);
  node = inner ? yaml_get(node, inner) : node;
  return node ? node->text : NULL;
}

/* NaN unless it is there, and positive. */
static double summary_number(const History *history, const char *key, const char *inner) {
  const char *text = summary_field(history, key, inner);
  double number = text ? strtod(text, NULL) : 0;
  return number > 0 && isfinite(number) ? number : NAN;
}

static void append_figure(Text *page, const char *label, const char *value) {
  text_append(page, "<div><b>%s</b>%s</div>\n", value, label);
}

/* The race's time if the search reached its end, else the journal's. */
static double baseline_seconds(const History *history) {
  double raced = summary_number(history, "baseline", "seconds");
  return isnan(raced) ? history->baseline : raced;
}

static void append_figures(Text *page, const History *history) {
  double baseline = baseline_seconds(history), best = summary_number(history, "best", "seconds");
  if (isnan(best))
    best = fmin(baseline, history->fastest.count ? history->fastest.items[0].seconds : INFINITY);
  bool estimated = strings_equal(summary_field(history, "baseline", "estimated"), "true");
  text_append(page, "<div class=figures>\n");
  if (isfinite(baseline)) {
    append_figure(page, "speed-up", arena_format(page->arena, "%.2f&times;", baseline / best));
    append_figure(page, "best", seconds_text(best).text);
    append_figure(page, estimated ? "baseline, estimated" : "baseline", seconds_text(baseline).text);
  }
  append_figure(page, "candidates", arena_format(page->arena, "%d", history->trials.count));
  text_append(page, "</div>\n");
  const char *verified = summary_field(history, "verified", NULL);
  text_append(page, "<p>%s%s.</p>\n", verified ? "Verified: " : "",
              verified ? html_escape(page->arena, verified) : "This search did not reach its end");
}

/* A chart of times against tuning time, with the baseline across it. It spans `points` and the whole search. */
static Chart begin_times(Text *page, const History *history, PointList points, bool logarithmic) {
  double baseline = baseline_seconds(history);
  Axis x = {logarithmic ? points.items[0].x : 0, 0, logarithmic, false, "tuning time (s)"};
  Axis y = {baseline, isfinite(baseline) ? baseline : 0, true, true, "time of one run"};
  FOR_EACH (trial, history->trials)
    x.most = fmax(x.most, trial.at);
  FOR_EACH (point, points) {
    y.least = fmin(y.least, point.y);
    y.most = fmax(y.most, point.y);
  }
  Chart chart = chart_begin(page, x, y);
  if (isfinite(baseline)) {
    Point ends[] = {{chart.x.least, baseline}, {chart.x.most, baseline}};
    chart_line(&chart, (PointList){ends, 2, 2}, "baseline");
    chart_label(&chart, ends[1], "baseline");
  }
  return chart;
}

static void append_progress(Text *page, const History *history) {
  PointList best = {0};
  FOR_EACH (trial, history->trials) {
    if (trial.outcome != OUTCOME_OK || (best.count > 0 && trial.seconds >= LAST(best).y))
      continue;
    if (best.count > 0)
      PUSH(page->arena, &best, (Point){trial.at, LAST(best).y});
    PUSH(page->arena, &best, (Point){trial.at, trial.seconds});
  }
  if (best.count == 0)
    return;
  PUSH(page->arena, &best, (Point){LAST(history->trials).at, LAST(best).y});
  text_append(page, "<h3>The best so far</h3>\n");
  Chart chart = begin_times(page, history, best, true);
  chart_line(&chart, best, "best");
  chart_end(&chart);
}

static void append_candidates(Text *page, const History *history) {
  PointList all = {0}, dots[OUTCOME_SLOW + 1] = {{0}};
  FOR_EACH (trial, history->trials)
    if (trial.outcome <= OUTCOME_SLOW && isfinite(trial.seconds)) {
      PUSH(page->arena, &all, (Point){trial.at, trial.seconds});
      PUSH(page->arena, &dots[trial.outcome], LAST(all));
    }
  if (all.count == 0)
    return;
  text_append(
      page,
      "<h3>Every candidate</h3>\n<p><span class=ok>&#9679;</span> timed (%d) &ensp; &#9679; stopped as slow (%d)"
      " &ensp; Darker dots stand for more.",
      dots[OUTCOME_OK].count, dots[OUTCOME_SLOW].count);
  if (all.count < history->trials.count)
    text_append(page, " Another %d failed, or repeated earlier code.", history->trials.count - all.count);
  text_append(page, "</p>\n");
  Chart chart = begin_times(page, history, all, false);
  chart_dots(&chart, dots[OUTCOME_SLOW], "slow");
  chart_dots(&chart, dots[OUTCOME_OK], "ok");
  chart_end(&chart);
}

/* A step that is used in one way only says all that its fields do. */
static bool repeats_choice(const Choice *choice, const Choice *before) {
  return choice->influence == before->influence && strncmp(choice->name, before->name, strlen(before->name)) == 0;
}

static void append_choices(Text *page, const History *history) {
  if (history->choices.count == 0 || history->choices.items[0]->influence < 0.005)
    return;
  text_append(page, "<h3>Which choices mattered</h3>\n<p>The share of the spread in times that each explains, and the "
                    "geometric mean for its fastest values. Choices go together, so the shares overlap.</p>\n"
                    "<table><tr><th>choice<th>explains<th>values\n");
  FOR_EACH (choice, history->choices) {
    if (choice_index == CHOICES_SHOWN || choice->influence < 0.005)
      break;
    if (choice_index > 0 && repeats_choice(choice, history->choices.items[choice_index - 1]))
      continue;
    text_append(page, "<tr><td>%s<td class=tight><meter value=%.2f></meter> %.0f%%<td>",
                html_escape(page->arena, choice->name), choice->influence, 100 * choice->influence);
    FOR_EACH (value, choice->values)
      if (value_index < VALUES_SHOWN - 1 || value_index == choice->values.count - 1 ||
          choice->values.count == VALUES_SHOWN + 1)
        text_append(page, "<b>%s</b> %s <small>(%d)</small><br>", html_escape(page->arena, value->name),
                    seconds_text(group_typical(value)).text, value->count);
      else if (value_index == VALUES_SHOWN - 1)
        text_append(page, "<small>%d more</small><br>", choice->values.count - VALUES_SHOWN);
    text_append(page, "\n");
  }
  text_append(page, "</table>\n");
}

static void append_roofline(Text *page, const Options *options, const History *history) {
  double best = summary_number(history, "best", "gflops"), baseline = summary_number(history, "baseline", "gflops");
  double rate = summary_number(history, "best", "gbytes_per_second"), intensity = best / rate;
  if (isnan(intensity) || isnan(baseline))
    return;
  Scalar scalar = strings_equal(summary_field(history, "precision", NULL), "f32") ? SCALAR_F32 : SCALAR_F64;
  Roofs roofs;
  bool measured =
      roofs_measure(options, history->target, scalar, rate * 1e9 * summary_number(history, "best", "seconds"), &roofs);
  double peak = measured ? roofs.flops / 1e9 : best, bandwidth = roofs.bytes / 1e9,
         ridge = measured ? peak / bandwidth : intensity;
  text_append(page,
              "<h3>Roofline</h3>\n<p><span class=best>&#9679;</span> best (%.4g GFLOP/s) &ensp; &#9679; baseline (%.4g)"
              " &ensp; Bytes count each array once.</p>\n<p>",
              best, baseline);
  if (measured)
    text_append(page,
                "The roofs were measured as this page was made: %.4g GFLOP/s of %s fused multiply-adds, and %.3g GB/s "
                "reading arrays of this size. The best schedule reaches %.0f%% of its roof. Other work on this machine "
                "lowers the roofs.</p>\n",
                peak, scalar_name(scalar), bandwidth, 100 * best / fmin(peak, bandwidth * intensity));
  else
    text_append(page, "Roofs are measured only for warm, single runs on the CPU that makes this page.</p>\n");
  Axis x = {fmin(intensity, ridge) / 4, fmax(intensity, ridge) * 4, true, false, "operations per byte"};
  Axis y = {fmin(fmin(baseline, best), measured ? x.least * bandwidth : best), fmax(peak, best), true, false,
            "GFLOP/s"};
  Chart chart = chart_begin(page, x, y);
  if (measured)
    chart_line(&chart, (PointList){(Point[]){{x.least, x.least * bandwidth}, {ridge, peak}, {x.most, peak}}, 3, 3},
               "ok");
  chart_dots(&chart, (PointList){&(Point){intensity, baseline}, 1, 1}, "baseline big");
  chart_dots(&chart, (PointList){&(Point){intensity, best}, 1, 1}, "best big");
  chart_end(&chart);
}

static void append_counters(Text *page, const History *history) {
  const Yaml *best = yaml_get(yaml_get(history->summary, "best"), "counters");
  const Yaml *baseline = yaml_get(yaml_get(history->summary, "baseline"), "counters");
  if (!best || best->keys.count == 0)
    return;
  text_append(
      page,
      "<h3>PAPI counters</h3>\n<p>For one run, over all threads.</p>\n<table><tr><th>counter<th>baseline<th>best\n");
  FOR_EACH (key, best->keys) {
    const Yaml *values[] = {key, yaml_get(baseline, key->text), best->items.items[key_index]};
    text_append(page, "<tr>");
    for (int i = 0; i < COUNT_OF(values); i++)
      text_append(page, "<td>%s", values[i] && values[i]->text ? html_escape(page->arena, values[i]->text) : "&ndash;");
  }
  text_append(page, "</table>\n");
}

static void append_listing(Text *page, const char *title, const char *listing) {
  if (listing)
    text_append(page, "<h3>%s</h3>\n<pre>%s</pre>\n", title, html_escape(page->arena, listing));
}

static void append_fastest(Text *page, const History *history) {
  if (history->fastest.count > 0)
    text_append(page, "<h3>The fastest candidates</h3>\n<p>As the search timed them, before the final race.</p>\n");
  FOR_EACH (leader, history->fastest)
    text_append(page, "<details%s><summary>%s</summary><pre>%s</pre></details>\n", leader_index ? "" : " open",
                seconds_text(leader.seconds).text, html_escape(page->arena, leader.steps));
}

static void append_failures(Text *page, const History *history) {
  text_append(page, "<h3>Failures</h3>\n%s\n",
              history->failures.count ? "<table><tr><th>count<th>cause, with one example" : "<p>None.</p>");
  FOR_EACH (failure, history->failures)
    if (failure_index < FAILURES_SHOWN)
      text_append(page, "<tr><td class=tight>%d<td>%s\n", failure->count, html_escape(page->arena, failure->name));
  if (history->failures.count > FAILURES_SHOWN)
    text_append(page, "<tr><td><td>and %d rarer causes\n", history->failures.count - FAILURES_SHOWN);
  text_append(page, "%s", history->failures.count ? "</table>\n" : "");
}

static void append_history(Text *page, const Options *options, const History *history) {
  text_append(page, "<h2>%s</h2>\n", html_escape(page->arena, target_print(page->arena, history->target)));
  append_figures(page, history);
  append_progress(page, history);
  append_candidates(page, history);
  append_choices(page, history);
  append_roofline(page, options, history);
  append_counters(page, history);
  append_listing(page, "The nest before", summary_field(history, "nest_before", NULL));
  append_listing(page, "The nest after", summary_field(history, "nest_after", NULL));
  append_fastest(page, history);
  append_failures(page, history);
}

bool command_report(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  const char *extension = path_extension(options->output);
  if (!strings_equal(extension, ".html") && !strings_equal(extension, ".htm"))
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "the report is a web page; end its name in .html");
  Subject subject;
  HistoryList histories = {0};
  if (!options_check_output(options, options->output, diagnostic) ||
      !history_read(arena, options->kernel, &subject, &histories, diagnostic))
    return false;
  const char *name = html_escape(arena, subject.kernel);
  Text page = {.arena = arena};
  text_append(
      &page,
      "<!doctype html>\n<html lang=en><meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n"
      "<title>Tuning %s</title>\n<style>\n%s</style>\n<h1>Tuning %s</h1>\n<p>--set %s --fp %s</p>\n%s",
      name, style, name, html_escape(arena, settings_print(arena, subject.set)), fp_names[subject.fp],
      histories.count ? "" : "<p>Nothing has been measured yet.</p>\n");
  FOR_EACH (history, histories)
    append_history(&page, options, history);
  return file_replace(options->output, &(struct iovec){page.data, page.length}, 1, diagnostic);
}
