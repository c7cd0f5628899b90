"""An evaluation at a glance: one headline, and the tables that set all players side by side."""

from pipeline.evaluation.certify.certificate import SEATS
from pipeline.evaluation.results import LOGGED, Evaluation, Results
from pipeline.reporting.glossary import terms, title
from pipeline.reporting.scope import part_title, scope
from pipeline.reporting.text import (
    CERTIFICATE_COLUMNS,
    Table,
    certificate_row,
    counted,
    exact_chance,
    format_metric,
    listed,
    percent,
    table,
    verdict,
    wrapped,
)


def headline(results: Results) -> str:
    """The best net with its verdict, and its score beside that of the user's log."""
    best = [name for name, rank in results.ranks.items() if rank == 1]
    net, part, metric = results.nets[best[0]], results.headline_part, results.headline_metric
    if net.parts[part][metric] is None:  # that part has no decisive position
        metric = results.main_metric
    who = f"The best {'nets are' if best[1:] else 'net is'} {listed(best)}"
    who = who if len(results.nets) > 1 else f"The net {best[0]}"
    proof = "no certificate, since the game is too large"
    if found := net.certificate:
        among = f"{'a sample of' if found.sampled_positions else 'all'} {found.positions:,}"
        proof = f"{verdict(found)}, with {counted(found.mistakes, 'mistake')} in {among} positions"
    scores = [
        f"{'your log' if name == LOGGED else name} scores {percent(player.parts[part][metric])}"
        for name, player in results.players.items()
        if name in (*best, LOGGED)
    ]
    return f"{who}: {proof}. By {title(metric)} on {part_title(results, part)}, {listed(scores)}."


def player_name(results: Results, name: str) -> str:
    return f"{name} (baseline)" if name in results.baselines and name != LOGGED else name


def summary_metrics(results: Results) -> list[tuple[str, str]]:
    """The part and the metric of each column."""
    if results.is_sample:
        names = [results.headline_metric, results.main_metric]
        names += ["agreement"] if results.dataset.labelling.are_observed else []
        names += ["value_accuracy"] if results.value_nets else []
        names += ["mistakes"] if results.exact and not results.is_given else []
        columns = [(results.headline_part, name) for name in names]
        columns += [("all", "optimal")] if LOGGED in results.baselines else []
        return list(dict.fromkeys(columns))
    parts = ["test", "all"] if results.split["test"]["positions"] else ["all"]
    columns = [(part, name) for name in results.shown_metrics for part in parts]
    columns += [(parts[0], "regret")] if results.exact else []
    columns += [(parts[0], "value_accuracy")] if results.value_nets else []
    return [*columns, ("all", "mistakes")] if results.exact else columns


def _whole_game_metrics(results: Results) -> list[str]:
    """The certificate's. Its counts are the table's own, unless that is of a part of the game."""
    if next(iter(results.nets.values())).certificate is None:
        return []
    return ["optimal", "mistakes", "exploitability"][0 if results.is_given else 2 :]


def summary_table(results: Results) -> Table:
    columns = summary_metrics(results)

    def row(name: str, player: Evaluation) -> list[str]:
        size = format_metric({"count": player.policy.traits.parameters}, "count")
        metrics = (format_metric(player.parts[part], key) for part, key in columns)
        found = player.certificate.as_json() if player.certificate else None
        whole = (format_metric(found, key) for key in _whole_game_metrics(results))
        wins = map(exact_chance, results.wins[name]) if name in results.wins else "--"
        cells = [*metrics, *whole, *(wins if results.wins else ())]
        proof = verdict(player.certificate) if found else "-"
        return [player_name(results, name), size, *cells, proof]

    header = ["player", "parameters", *(f"{title(key)} ({part})" for part, key in columns)]
    header += [key + " (game)" * results.is_given for key in _whole_game_metrics(results)]
    if results.wins:
        opponent = results.dataset.labelling.settings["opponent"]
        header += [f"beats {opponent} ({seat})" for seat in SEATS]
    ranked = [*sorted(results.nets, key=results.ranks.__getitem__), *results.baselines]
    return [*header, "certificate"], [row(name, results.players[name]) for name in ranked]


def summary_terms(results: Results) -> list[tuple[str, str]]:
    names = [*(name for _, name in summary_metrics(results)), *_whole_game_metrics(results)]
    names += [LOGGED] * (LOGGED in results.baselines) + ["game"] * results.is_given
    return terms(dict.fromkeys([*names, "certificate"]))


def length_tables(results: Results) -> dict[str, Table]:
    """What a reader should see first, by its heading: a row per length, and a column per player."""
    part, tables = results.headline_part, {}
    columns = [player.by_length(part) for player in results.players.values()]
    for name in [results.headline_metric] if results.is_sample else results.shown_metrics:
        header = ["length", "classes", *(player_name(results, each) for each in results.players)]
        rows = [
            [str(n := at[0]["length"]), f"{results.classes(part, n):,}"]
            + [percent(row[name]) for row in at]
            for at in zip(*columns, strict=True)
        ]
        heading = f"{title(name).capitalize()} by game length, on {part_title(results, part)}"
        tables[heading] = header, rows
    return tables


def other_games_table(results: Results) -> Table:
    rows = [
        [name, *certificate_row(found)]
        for name, certificates in results.other_games.items()
        for found in certificates.values()
    ]
    return ["net", *CERTIFICATE_COLUMNS], rows


def summary_text(results: Results) -> str:
    tables = [f"{heading}:\n\n{table(*each)}" for heading, each in length_tables(results).items()]
    tables += [table(*summary_table(results))]
    if results.other_games:
        tables += [f"On other games:\n\n{table(*other_games_table(results), left=2)}"]
    return "\n\n".join([*tables, wrapped(headline(results)), wrapped(scope(results))])
