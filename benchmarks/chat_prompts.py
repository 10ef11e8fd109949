"""Requests such as a chat API gets. The topics and the wordings are model-written."""

import random

TOPICS = """volcanoes, the moon, honey bees, electric cars, jazz, ancient Rome, sleep, coffee, chess, coral reefs,
vaccines, the internet, gardening, inflation, poetry, black holes, recycling, yoga, bread, glaciers, democracy,
photography, owls, solar power, friendship, the Olympics, earthquakes, libraries, robots, rainforests, the violin,
memory, bridges, deserts, chocolate, the printing press, whales, meditation, trains, painting, the immune system, credit
cards, camping, dinosaurs, farming, the Vikings, cycling, telescopes, journalism, tea, rivers, video games, the human
heart, architecture, spiders, public speaking, remote work, the Silk Road, hurricanes, cheese, ballet, submarines,
taxes, mountains, languages, cats, passwords, the Renaissance, swimming, mushrooms, elections, airplanes, pottery,
gravity, job interviews, penguins, city parks, insurance, the theatre, batteries, maps, breakfast, wolves, the stock
market, knitting, lighthouses, genetics, football, ancient Egypt, social media, oceans, homework, magnets, weddings,
horses, film music, satellites, running, museums, wind turbines, dreams, fishing, the alphabet, elephants, small
businesses, caves, board games, antibiotics, sailing, the seasons, advertising, butterflies, mathematics, castles,
street food, climate change, dogs, radio, volunteering, islands, the piano, electricity, fairy tales, moving house,
sharks, databases, retirement, snow, carpentry, the Middle Ages, tourism, stress, comets, fashion, drinking water,
philosophy, birthdays, ants, shipping, first aid, comic books, forests, teamwork, clocks, rice, the Arctic, smartphones,
parenting, lightning, tennis, archaeology, salt, saving money, frogs, opera, traffic, leadership, bacteria, hiking,
paper, the law, Mars, cooking, plastic, humour"""
WORDINGS = """Tell me about {}.|Why should I care about {}?|Write a short story about {}.|Explain {} to a child.
What is a common mistake about {}?|Give me a surprising fact about {}.|How can I learn more about {}?
Write an email to a friend about {}.|What is the history of {}?|Describe {} in plain words.|Write a poem about {}.
What might the future hold for {}?|Start a news report on {}.|What do critics say about {}?|Write an advert about {}.
Give advice to a beginner on {}.|Open a speech about {}.|Write a diary entry about {}.|What do experts debate about {}?
Suggest a school project on {}.|Review a book about {}.|How would life change without {}?|Write a blog post on {}.
Ask me a hard question about {}."""


def chat_prompts():
    """Each wording with each topic, in a fixed random order."""
    topics, wordings = " ".join(TOPICS.split()).split(", "), WORDINGS.replace("\n", "|").split("|")
    prompts = [wording.format(topic) for wording in wordings for topic in topics]
    return random.Random(0).sample(prompts, len(prompts))
