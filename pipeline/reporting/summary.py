"""An evaluation at a glance: one headline, and the tables that set all players side by side."""

from collections.abc import Iterator

from pipeline.evaluation.certify.certificate import SEATS
from pipeline.evaluation.results import LOGGED, Evaluation, Results
from pipeline.reporting.glossary import terms, title
from pipeline.reporting.provenance import describe_given, part_title, training_sentences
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

DISTRIBUTIONS = {"sample": "uniform within each length", "games": "from games of mixed skill"}
_WEIGHTS = {
    "sample": "A mean over all lengths estimates the whole game's, which late positions dominate.",
    "games": "In a mean, a position counts as often as it was drawn from those games.",
}


def baselines_note(results: Results) -> str:
    careful = "takes a win, else blocks, else plays any"
    if results.dataset.game.misere:
        careful = "turns its rule round: it neither completes a line nor blocks one until it must"
    return f"Baselines learn nothing: random plays any legal move, and win-or-block {careful}."


def headline(results: Results) -> str:
    """The best net with its verdict, and its score beside that of the user's log."""
    best = [name for name, rank in results.ranks.items() if rank == 1]
    net, part, metric = (
        results.nets[best[0]],
        results.headline_part,
        _known_headline_metric(results),
    )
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


def _known_headline_metric(results: Results) -> str:
    """The headline metric, or the main one if the judged part has no decisive position."""
    metrics = next(iter(results.players.values())).parts[results.headline_part]
    return (
        results.main_metric if metrics[results.headline_metric] is None else results.headline_metric
    )


def scope(results: Results) -> str:
    """Whether the metrics are exhaustive or sampled, over what, and what the test is."""
    positions, test = results.dataset.positions, results.split["test"]
    count = f"{round(positions.counts.sum()):,} positions of {positions.game}"
    sentences = [f"Exhaustive: all {count}."]
    if results.is_given:
        sentences = [*describe_given(results), *_limits(results)]
    elif positions.is_sample:
        sentences = [
            f"Sampled: {count}, {DISTRIBUTIONS[positions.coverage]}; means have 95% intervals.",
            _WEIGHTS[positions.coverage],
            *_limits(results),
        ]
    if not test["positions"]:
        return " ".join([*sentences, "There is no test: no position is held out of training."])
    unseen = " that no net trained on" if results.is_held_out else ""
    classes = counted(test["classes"], "class")
    sentences.append(f"The test is {test['positions']:,} of them{unseen}, in {classes}.")
    if not results.is_sample:
        sentences.append("Columns marked (all) include the training positions.")
    if not results.is_held_out:
        sentences.append("It is not held out.")
    for unit, key in (("class", "excluded_classes"), ("position", "excluded_positions")):
        if excluded := results.dataset.splitting.settings.get(key):
            sentences.append(f"It includes {counted(excluded, unit)} that split.exclude put there.")
    if leak := results.split["leak"]:
        sentences.append(f"But {percent(leak)} of those have a symmetric position in training.")
    return " ".join(sentences)


def _limits(results: Results) -> Iterator[str]:
    net = next(iter(results.nets.values()))
    if (graded := net.parts["train"]["positions"]) < results.split["train"]["positions"]:
        yield f"Of the training positions, {graded:,} were graded."
    if not results.exact:
        where = " on these positions" if net.certificate else ""
        yield f"Exact metrics are not available{where}: accuracy is agreement with the labels."
    if net.certificate and net.certificate.budget:
        yield "Values are exact, but certificates come from a limited search and prove no net safe."
    elif net.certificate:
        yield "Certificates are exhaustive."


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
        return [
            player_name(results, name),
            size,
            *cells,
            verdict(player.certificate) if found else "-",
        ]

    header = ["player", "parameters", *(f"{title(key)} ({part})" for part, key in columns)]
    header += [key + " (game)" * results.is_given for key in _whole_game_metrics(results)]
    if results.wins:
        opponent = results.dataset.labelling.settings["opponent"]
        header += [f"beats {opponent} ({seat})" for seat in SEATS]
    ranked = [*sorted(results.nets, key=results.ranks.__getitem__), *results.baselines]
    return [*header, "certificate"], [row(name, results.players[name]) for name in ranked]


def summary_terms(results: Results) -> list[tuple[str, str]]:
    names = dict.fromkeys(name for _, name in summary_metrics(results))
    meanings = dict(terms([*names, *_whole_game_metrics(results)]))
    if LOGGED in results.baselines:
        meanings[LOGGED] = "the moves of your own rows, graded as a player's are"
    if results.is_given:
        meanings["game"] = "over the whole game, and not over your data alone"
    if certificate := next(iter(results.nets.values())).certificate:
        meanings["certificate"] = (
            "a game in which it gets less than best play would, if a limited search finds one"
            if certificate.budget
            else "a proof that it always gets the game's value, which is the result of best play "
            "by both sides, or else the shortest game in which it does not"
        )
    return list(meanings.items())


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
    notes = " ".join([scope(results), *training_sentences(results)])
    tables += [table(*summary_table(results))]
    if results.other_games:
        tables += [f"On other games:\n\n{table(*other_games_table(results), left=2)}"]
    return "\n\n".join([*tables, wrapped(headline(results)), wrapped(notes)])
