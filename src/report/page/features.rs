//! Implementations against ops, and against the features of each op.

use maud::{Markup, html};

use super::feature_value::FeatureValue;
use super::findings::anchor;
use super::state::State;
use crate::findings::Cause;
use crate::report::escape::plain;
use crate::report::{Checked, Report};
use crate::{DType, Family, Feature, Op};

/// A state, and for a failure the position of its finding.
type Cell = (State, Option<usize>);

/// One op in one implementation.
struct Column<'a> {
    op: &'a Op,
    checked: &'a Checked,
    /// The causes of its findings, new ones first.
    causes: Vec<(Cell, &'a Cause)>,
}

pub(super) fn section(report: &Report) -> Option<Markup> {
    let asked: Vec<&str> = report.options.ops.iter().flat_map(|name| Family::expand(name)).flatten().collect();
    let is_asked_for = |op: &Op| asked.is_empty() || asked.contains(&op.name());
    let is_reached = |op: &Op| report.impls.iter().any(|each| each.coverage.cases(op.name()) > 0);
    let is_supported = |op: &Op| report.impls.iter().any(|each| each.support.ops.contains_key(op.name()));
    let ops = Op::NAMES.iter().flat_map(|name| Op::named(name)).filter(|op| is_asked_for(op) || is_reached(op));
    let (ops, lacking): (Vec<Op>, Vec<Op>) = ops.partition(is_supported);
    let lacking: Vec<&str> = lacking.iter().map(Op::name).collect();
    (!ops.is_empty()).then(|| html! {
        p.quiet {
                "Open an op to see its features. A feature has failed if a finding needs it, and passed if cases "
                "had it and no finding needs it."
            }
            p { @for state in State::ALL { (state.badge()) " " } }
            div.scroll tabindex="0" {
            div.matrix style={ "--columns:" (report.impls.len()) } {
                div.row.names { span { "op" } @for each in &report.impls { span { (plain(&each.name)) } } }
                @for op in &ops { (op_rows(report, op)) }
            }
        }
        @if !lacking.is_empty() { p { (State::Unsupported.badge_with("unsupported by all")) " " (lacking.join(", ")) } }
    })
}

fn op_rows(report: &Report, op: &Op) -> Markup {
    let columns: Vec<Column> = report.impls.iter().map(|each| Column::new(report, each, op)).collect();
    let entries = entries(op, &columns);
    let missed = |column: &Column| entries.iter().filter(|&&entry| column.cell(entry).0 == State::NeverReached).count();
    html! {
        details {
            summary.row {
                code { (op.name()) }
                @for column in &columns {
                    @let state = column.whole().0;
                    span {
                        (state.badge())
                        @if state != State::NeverReached && missed(column) > 0 {
                            " " small { (missed(column)) " never reached" }
                        }
                    }
                }
            }
            @if entries.is_empty() { p.quiet { "No features were recorded." } } @else {
                table {
                    @for row in entries.chunk_by(|a, b| a.row() == b.row()) {
                        tr {
                            th scope="row" { (row[0].row()) }
                            @for column in &columns { td { @for &entry in row { (column.chip(entry)) " " } } }
                        }
                    }
                }
            }
        }
    }
}

/// The features that apply to the op. A keyword shows all its values, and a size or a rank those that were seen.
fn entries(op: &Op, columns: &[Column]) -> Vec<FeatureValue> {
    let reached = |entry: FeatureValue| columns.iter().any(|column| column.reached(entry));
    let values = |feature: Feature| (0..feature.values().len()).map(move |value| FeatureValue { feature, value });
    let is_shown = |&entry: &FeatureValue| match entry.feature {
        flag if flag.is_flag() && entry.value == 0 => {
            columns.iter().flat_map(|column| &column.causes).any(|(_, cause)| entry.is_needed_by(cause))
        }
        flag if flag.is_flag() => true,
        _ if reached(entry) => true,
        Feature::DType => !matches!(op, Op::Dequantize(_)) && DType::ALL[entry.value].is_float(),
        Feature::To => DType::ALL[entry.value].is_float(),
        _ => op.attr_choices(entry.feature.name()).contains(&entry.json()),
    };
    let apply = Feature::ALL.iter().copied().filter(|&feature| values(feature).any(reached));
    let mut entries: Vec<FeatureValue> = apply.flat_map(values).filter(is_shown).collect();
    entries.sort_by_key(|entry| (entry.feature.aspect(), entry.feature.is_flag()));
    entries
}

impl<'a> Column<'a> {
    fn new(report: &'a Report, checked: &'a Checked, op: &'a Op) -> Self {
        let mut causes = Vec::new();
        for (at, finding) in report.findings.iter().enumerate().filter(|(_, each)| each.implementation == checked.name)
        {
            let state = if finding.known.is_some() { State::Known } else { State::Failed };
            let own = finding.causes().filter(|cause| cause.op == op.name());
            causes.extend(own.map(|cause| ((state, Some(at)), cause)));
        }
        causes.sort_by_key(|&(cell, _)| cell);
        Self { op, checked, causes }
    }

    fn reached(&self, entry: FeatureValue) -> bool {
        self.checked.coverage.reached(self.op.name(), entry.feature, entry.value)
    }

    fn chip(&self, entry: FeatureValue) -> Markup {
        let (state, finding) = self.cell(entry);
        let chip = state.chip(&entry.label());
        html! { @if let Some(at) = finding { a href={ "#" (anchor(at)) } { (chip) } } @else { (chip) } }
    }

    fn whole(&self) -> Cell {
        let (name, checked) = (self.op.name(), self.checked);
        let state = match self.causes.first() {
            Some(&(cell, _)) => return cell,
            None if !checked.support.ops.contains_key(name) => State::Unsupported,
            None if checked.coverage.cases(name) == 0 => State::NeverReached,
            None => State::Passed,
        };
        (state, None)
    }

    fn cell(&self, entry: FeatureValue) -> Cell {
        let support = &self.checked.support;
        let Some(narrowed) = support.ops.get(self.op.name()).filter(|_| self.whole().0 != State::Unsupported) else {
            return (State::Unsupported, None);
        };
        if !self.reached(entry) {
            let is_outside = entry.is_outside(support) || entry.is_outside_op(self.op, narrowed);
            return (if is_outside { State::Unsupported } else { State::NeverReached }, None);
        }
        let fails = |cause: &Cause| entry.is_needed_by(cause) || (cause.conditions.is_empty() && cause.is_specific());
        self.causes.iter().find(|(_, cause)| fails(cause)).map_or((State::Passed, None), |&(cell, _)| cell)
    }
}
