"""Which page each kind of result gets."""

import dataclasses
from collections.abc import Callable
from typing import Any

from hf_guard import results
from hf_guard.report import gate, membership, order, ranks, recital, scan, watermark
from hf_guard.report.page import Page

_PAGES: dict[type[results.Result], Callable[[Any], Page]] = {
    results.DocumentVerdict: ranks.document_page,
    results.SetVerdict: ranks.set_page,
    results.PlantedLinesVerdict: ranks.planted_lines_page,
    results.OrderVerdict: order.order_page,
    results.TokenScores: membership.tokens_page,
    results.DecopResult: membership.decop_page,
    results.ExtractionResult: recital.extraction_page,
    results.WatermarkVerdict: watermark.watermark_page,
    results.MemorizationResult: gate.memorization_page,
    results.ScanResult: scan.scan_page,
}


def pages_of(result: results.Result) -> list[Page]:
    """The pages of its report: one, or one for each result of a run."""
    if isinstance(result, results.Results):
        return [
            dataclasses.replace(page, subject=subject or page.subject)
            for inner, subject in zip(result.results, result.subjects, strict=True)
            for page in pages_of(inner)
        ]
    page = _PAGES[type(result)](result)
    tables = [table for table in page.tables if table.rows]
    return [dataclasses.replace(page, tables=tables, caveats=result.caveats, provenance=result.provenance)]
