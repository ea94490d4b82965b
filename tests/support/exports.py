"""An export with its messages in place of the pointers to them."""


def expanded(export):
    def messages(ranges):
        return ranges and [message for start, end in ranges for message in export["messages"][start:end]]

    def request(turn):
        whole = turn | {name: messages(turn[name]) for name in ("received", "prompt", "shadow_prompt")}
        whole["reply"] = None if turn["reply"] is None else export["messages"][turn["reply"]]
        del whole["options"]
        return whole | ({"earlier": [request(each) for each in turn["earlier"]]} if "earlier" in turn else {})

    return [request(turn) for turn in export["turns"]]
